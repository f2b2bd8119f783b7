# docker build --tag latecast .                           the server, without TensorFlow
# docker build --tag latecast-train --target train .      the same, and `latecast train`
FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/latecast/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    PYTHONUNBUFFERED=1

FROM base AS serve-packages
WORKDIR /source
COPY . .
RUN python -m venv /opt/latecast && pip install --constraint constraints.txt .

FROM serve-packages AS train-packages
RUN pip install --constraint constraints.txt ".[train,cluster]"

FROM base AS runtime
# Kernels are compiled for the processor at hand on the first start, and kept on the volume.
ENV LATECAST_HOME=/var/lib/latecast/home \
    NUMBA_CACHE_DIR=/var/lib/latecast/kernels \
    MPLCONFIGDIR=/tmp/matplotlib
RUN useradd --uid 10001 --create-home --home-dir /var/lib/latecast latecast
USER 10001
WORKDIR /var/lib/latecast
VOLUME /var/lib/latecast
ENTRYPOINT ["latecast"]

FROM runtime AS train
COPY --from=train-packages /opt/latecast /opt/latecast
CMD ["train"]

FROM runtime AS serve
COPY --from=serve-packages /opt/latecast /opt/latecast
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import urllib.request as web; web.build_opener(web.ProxyHandler({})).open('http://127.0.0.1:8000/readyz', timeout=4)"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
