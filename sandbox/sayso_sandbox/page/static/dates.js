// Both platforms show a time in the reader's zone, which here is the chosen person's.

let timeZone = "UTC";

export function readIn(zone) {
  timeZone = zone;
}

function format(date, options, locale = "en-US") {
  return Number.isNaN(date.getTime()) ? "" : date.toLocaleString(locale, { timeZone, ...options });
}

export const clock = (date) => format(date, { timeStyle: "short" });

const isoDay = (date) => format(date, { dateStyle: "short" }, "sv-SE");

function nearDay(date) {
  const days = (Date.parse(isoDay(date)) - Date.parse(isoDay(new Date()))) / 86_400_000;
  return ["yesterday", "today", "tomorrow"][days + 1];
}

/** Fill in the tokens of a Slack date, such as `{date_short_pretty} at {time}`. */
export function slackDate(seconds, template) {
  const date = new Date(seconds * 1000);
  const tokens = {
    date_num: isoDay(date),
    date: format(date, { dateStyle: "long" }),
    date_short: format(date, { dateStyle: "medium" }),
    date_long: format(date, { dateStyle: "full" }),
    time: clock(date),
    time_secs: format(date, { timeStyle: "medium" }),
  };
  return template.replace(/\{(\w+?)(_pretty)?\}/g, (all, name, pretty) => {
    return (pretty && nearDay(date)) || (Object.hasOwn(tokens, name) ? tokens[name] : all);
  });
}

const CARD_DATES = {
  COMPACT: { year: "numeric", month: "numeric", day: "numeric" },
  SHORT: { weekday: "short", year: "numeric", month: "short", day: "numeric" },
  LONG: { dateStyle: "full" },
};

/** Run the `{{DATE(…)}}` and `{{TIME(…)}}` functions of Adaptive Card text. */
export function cardDates(text) {
  const call = /\{\{(DATE|TIME)\((\d{4}-[\dT:+Z-]+)(?:, ?(COMPACT|SHORT|LONG))?\)\}\}/g;
  return text.replace(call, (all, name, when, style = "COMPACT") => {
    return (name === "TIME" ? clock(new Date(when)) : format(new Date(when), CARD_DATES[style])) || all;
  });
}
