// Wires the person switcher and the two columns to the live feed.

import { follow } from "./api.js";
import { readIn } from "./dates.js";
import { el, initials, set } from "./dom.js";
import { offerPeople } from "./form.js";
import { SlackColumn } from "./slack.js";
import { TeamsColumn } from "./teams.js";

const offline = document.querySelector("#offline");
const platformButtons = document.querySelectorAll("#platforms button");
let columns;
let peopleDrawn;

function drawPeople({ people, email }) {
  const now = JSON.stringify(people);
  if (now === peopleDrawn) return;
  peopleDrawn = now;
  const links = people.map((person) => {
    const count = person.waiting && set(el("span.count", `${person.waiting}`), { title: "Waiting requests" });
    return set(el("a", initials(person.name), person.name, count), {
      href: `/?${new URLSearchParams({ person: person.email })}`,
      title: person.email,
      "aria-current": person.email === email && "page",
    });
  });
  document.querySelector("#people").replaceChildren(...links);
}

/** Only a narrow window hides the other column. */
function showPlatform(name) {
  document.querySelector("main").dataset.showing = name;
  for (const button of platformButtons) button.setAttribute("aria-pressed", button.value === name);
  columns?.[name].redraw();
}

function draw(state) {
  // A sandbox that came back has forgotten every card on this page.
  if (!offline.hidden) return location.reload();
  if (!columns) {
    const person = state.people.find(({ email }) => email === state.email);
    readIn(person.zone);
    columns = { slack: new SlackColumn(person), teams: new TeamsColumn(person) };
    showPlatform(person.platforms[0] ?? "slack");
  }
  drawPeople(state);
  offerPeople(state.directory);
  columns.slack.update(state.slack);
  columns.teams.update(state.teams);
}

for (const button of platformButtons) button.addEventListener("click", () => showPlatform(button.value));
addEventListener("resize", () => Object.values(columns ?? {}).forEach((column) => column.redraw()));
follow(new URLSearchParams(location.search).get("person") ?? "", draw, () => (offline.hidden = false));
