FROM python:3.13-slim-trixie AS build
WORKDIR /src
RUN python -m venv /opt/sayso
# The pins come first, so that a change to the source does not install them again.
COPY requirements.txt .
RUN grep -v '^-e ' requirements.txt > pins.txt && /opt/sayso/bin/pip install --no-cache-dir -r pins.txt
COPY . .
RUN /opt/sayso/bin/pip install --no-cache-dir --no-deps .

FROM python:3.13-slim-trixie
# For the private Redis, which runs when REDIS_URL is not set.
RUN apt-get update \
    && apt-get install -y --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home sayso \
    && install -d -o sayso -g sayso -m 700 /data
COPY --from=build /opt/sayso /opt/sayso
ENV PATH=/opt/sayso/bin:$PATH HOST=0.0.0.0 SAYSO_DATA_DIR=/data
USER 10001
WORKDIR /home/sayso
VOLUME /data
EXPOSE 3000
CMD ["sayso", "serve"]
