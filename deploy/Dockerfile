# From the top of the checkout: docker build --file deploy/Dockerfile --tag veilmark:0.1.0 .
FROM python:3.11.14-slim-trixie AS base

FROM base AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY client client
COPY engine engine
COPY scheduler scheduler
COPY steward steward
COPY store store
COPY worker worker
RUN python -m venv /opt/veilmark && /opt/veilmark/bin/pip install --no-cache-dir '.[delta,iceberg]'

FROM base
COPY --from=build /opt/veilmark /opt/veilmark
# A new volume at /specs takes this folder's owner.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp veilmark \
    && install --directory --owner 10001 --group 10001 /specs
# Everything that is written goes under /tmp, so the root file system can be read-only.
ENV PATH=/opt/veilmark/bin:$PATH HOME=/tmp
WORKDIR /tmp
# A number, since Kubernetes cannot tell from a name that the user is not root.
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["veilmark"]
CMD ["--help"]
