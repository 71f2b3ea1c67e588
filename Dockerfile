FROM python:3.14-slim-trixie AS build
WORKDIR /source
COPY . .
RUN pip wheel --no-cache-dir --wheel-dir /wheels '.[mqtt,osdp]'

FROM python:3.14-slim-trixie
RUN --mount=type=bind,from=build,source=/wheels,target=/wheels \
    pip install --no-cache-dir --no-index /wheels/*.whl \
    && install -d -o 10001 -g 10001 -m 0750 /run/edgepad /var/log/edgepad /var/lib/edgepad
COPY examples/container.toml /etc/edgepad/edgepad.toml
USER 10001:10001
# The Unix socket needs no token, so the check holds no secret.
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["edgepad", "health", "--socket", "/run/edgepad/edgepad.sock"]
ENTRYPOINT ["edgepad"]
CMD ["serve", "--config", "/etc/edgepad/edgepad.toml", "--socket", "/run/edgepad/edgepad.sock"]
