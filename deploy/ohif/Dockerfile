FROM node:22-bookworm-slim AS unpack
WORKDIR /ohif
RUN npm pack @ohif/app@3.13.2 && tar -xzf ohif-app-3.13.2.tgz

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends nginx && rm -rf /var/lib/apt/lists/*
COPY --from=unpack /ohif/package/dist /srv/ohif
COPY app-config.js /srv/ohif/
COPY nginx.conf /etc/nginx/nginx.conf
USER www-data
CMD ["nginx", "-e", "stderr", "-g", "daemon off;"]
