FROM python:3.11.13-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/corewatch \
    && /opt/corewatch/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11.13-slim-bookworm
COPY --from=build /opt/corewatch /opt/corewatch
ENV PATH=/opt/corewatch/bin:$PATH PYTHONUNBUFFERED=1
RUN useradd --uid 10001 --create-home corewatch
USER 10001
WORKDIR /home/corewatch
ENTRYPOINT ["corewatch"]
CMD ["--help"]
