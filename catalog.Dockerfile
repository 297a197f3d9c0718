# Built from dist/catalog by `make catalog-build`. Filling the cache also validates the catalog.
ARG OPM_IMAGE=quay.io/operator-framework/opm:v1.59.0
FROM ${OPM_IMAGE}
COPY . /configs
RUN ["/bin/opm", "serve", "/configs", "--cache-dir=/tmp/cache", "--cache-only"]
LABEL operators.operatorframework.io.index.configs.v1=/configs
ENTRYPOINT ["/bin/opm"]
CMD ["serve", "/configs", "--cache-dir=/tmp/cache"]
