# The container image, and the tests that run it under a real kubelet and watch a real API server.

IMAGE_NAME ?= localhost/perfconv:$(VERSION)
IMAGE := $(BUILD)/image/perfconv.tar
IMAGE_ROOT := $(BUILD)/image/root
# The daemon loads these only when it needs them.
LOADED_LIBRARIES := libcurl.so.4 libdebuginfod.so.1

.PHONY: image test-kubernetes test-kubernetes-api test-kubernetes-node

image:
	@$(INSTALL_PACKAGES) build image
	@$(MAKE) $(PARALLEL) all
	@rm -rf $(IMAGE_ROOT)
	@install -D -s -t $(IMAGE_ROOT)/usr/bin $(BUILD)/perfconvd $(BUILD)/perfconvctl
	@install -D -m 644 -t $(IMAGE_ROOT)/usr/lib $(BUILD)/libperfconv-heap.so \
		$(foreach library,$(LOADED_LIBRARIES),$(shell $(CC) -print-file-name=$(library)))
	@install -D -m 644 -t $(IMAGE_ROOT)/usr/share/doc/perfconv LICENSE
	@install -d $(IMAGE_ROOT)/etc/ssl/certs
	@cat /usr/share/ca-certificates/mozilla/*.crt >$(IMAGE_ROOT)/etc/ssl/certs/ca-certificates.crt
	@make/build-image $(IMAGE) $(IMAGE_NAME) $(IMAGE_ROOT) /usr/bin/perfconvd
	@echo "image: $(IMAGE_NAME) is in $(IMAGE)"

$(CONDA)/kubernetes: conda_packages = kubernetes-server=1.34 kubernetes-client=1.34 etcd

test-kubernetes:
	@$(MAKE) --no-print-directory test-kubernetes-api
	@$(MAKE) --no-print-directory test-kubernetes-node

test-kubernetes-api:
	@$(INSTALL_PACKAGES) build test kubernetes
	@$(MAKE) $(PARALLEL) all $(CONDA)/kubernetes
	@$(PYTEST) --dist loadfile tests/kubernetes

test-kubernetes-node:
	@[ "$$(id -u)" = 0 ] || { echo "$@: needs root, as test-vm does" >&2; exit 1; }
	@$(INSTALL_PACKAGES) build vm kubernetes
	@$(MAKE) $(PARALLEL) image $(CONDA)/kubernetes
	@PERFCONV_BUILD=$(BUILD) tests/kubernetes/run-node $(IMAGE) $(CONDA)/kubernetes/bin
