# Build from the top of a clone: docker build -f infra/Dockerfile -t tokenpace .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY schedules schedules
COPY site_templates site_templates
COPY service service
RUN python -m venv /opt/tokenpace \
    && /opt/tokenpace/bin/pip install --no-cache-dir -c requirements.lock .

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/tokenpace tokenpace
COPY --from=build /opt/tokenpace /opt/tokenpace
ENV PATH=/opt/tokenpace/bin:$PATH
# The user is given as a number, so that Kubernetes can check that it is not root.
USER 10001:10001
# Mount tokenpace.toml here, with data_dir = "/var/lib/tokenpace/data".
WORKDIR /etc/tokenpace
VOLUME /var/lib/tokenpace
EXPOSE 9464
ENTRYPOINT ["tokenpace"]
CMD ["serve"]
