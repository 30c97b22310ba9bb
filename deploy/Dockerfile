# From the root of the repository: docker build --file deploy/Dockerfile --tag shoal .

FROM python:3.14-slim-trixie AS base
# Kernels are cached for one processor. Naming a baseline lets them load on any machine.
ENV PATH=/opt/shoal/bin:$PATH NUMBA_CACHE_DIR=/opt/kernels NUMBA_CPU_FEATURES=""

FROM base AS amd64
ENV NUMBA_CPU_NAME=x86-64-v2

FROM base AS arm64
ENV NUMBA_CPU_NAME=generic

FROM ${TARGETARCH} AS build
# With embeddings: --build-arg EXTRAS=[embeddings]
ARG EXTRAS=""
WORKDIR /source
COPY . .
RUN python -m venv /opt/shoal \
    && /opt/shoal/bin/pip install --no-cache-dir --constraint requirements.lock ".${EXTRAS}"
RUN /opt/shoal/bin/python deploy/compile_kernels.py

FROM ${TARGETARCH}
RUN useradd --uid 10001 --user-group --home-dir /shoal --no-create-home shoal \
    && install --directory --owner 10001 --group 10001 /shoal /shoal/shoal-data
COPY --from=build /opt/shoal /opt/shoal
COPY --from=build /opt/kernels /opt/kernels
USER 10001:10001
WORKDIR /shoal
VOLUME /shoal/shoal-data
EXPOSE 6066
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 6066); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["shoal"]
CMD ["run", "pipeline.yaml"]
