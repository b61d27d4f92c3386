# Likecase with a PACS and a viewer, to try the whole loop on one machine. See docs/install.md.
#
# No DICOM port is published, the two web ports are on loopback, and the archive asks for a password.
name: likecase

x-confined: &confined
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: ["/tmp"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  likecase:
    <<: *confined
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    stop_grace_period: 2m
    networks: [dicom]
    volumes:
      - likecase:/var/lib/likecase
      - ./likecase.toml:/var/lib/likecase/likecase.toml:ro

  orthanc:
    <<: *confined
    build: orthanc
    environment:
      ORTHANC_PASSWORD: ${ORTHANC_PASSWORD:?choose a password of letters and digits for the user "radiologist"}
    networks: [dicom, web]
    ports: ["127.0.0.1:8042:8042"]
    volumes:
      - orthanc:/var/lib/orthanc

  ohif:
    <<: *confined
    build: ohif
    depends_on: [orthanc]
    networks: [web]
    ports: ["127.0.0.1:3000:3000"]

networks:
  dicom:
    internal: true
  web:

volumes:
  likecase:
  orthanc:
