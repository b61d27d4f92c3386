FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends orthanc orthanc-dicomweb \
    && rm -rf /var/lib/apt/lists/* \
    && chown orthanc:orthanc /var/lib/orthanc
COPY orthanc.json likecase.lua /etc/likecase/
USER orthanc
CMD ["/usr/sbin/Orthanc", "/etc/likecase/orthanc.json"]
