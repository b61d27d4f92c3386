# From the root of a clone: docker build -f deploy/Dockerfile -t likecase .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE deploy/constraints.txt ./
COPY node node
RUN python -m venv /opt/likecase && /opt/likecase/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home --shell /usr/sbin/nologin likecase \
    && install -d -o likecase -g likecase -m 700 /var/lib/likecase
COPY --from=build /opt/likecase /opt/likecase
ENV PATH=/opt/likecase/bin:$PATH LIKECASE_HOME=/var/lib/likecase NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
VOLUME /var/lib/likecase
EXPOSE 11112
HEALTHCHECK --interval=60s --timeout=30s --start-period=60s CMD likecase status --json | grep -q '"serving": true'
ENTRYPOINT ["likecase"]
CMD ["serve"]
