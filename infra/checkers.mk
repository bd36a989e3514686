# Third-party tools that check what is deployed. Each pins its own dependencies, so each has its own environment.
CHECKERS ?= $(HOME)/.cache/tagfollow
AZ_HOME := $(CHECKERS)/az-2.91.0
PARLIAMENT_HOME := $(CHECKERS)/parliament-1.6.4
KUSTO_HOME := $(CHECKERS)/kusto-12.4.1

.PHONY: checkers

checkers: $(AZ_HOME)/installed $(PARLIAMENT_HOME)/installed $(KUSTO_HOME)/installed

# The Azure CLI pins pre-releases, and parliament imports pkg_resources, which later setuptools lack.
$(AZ_HOME)/installed: PACKAGES := --prerelease allow azure-cli==2.91.0
$(PARLIAMENT_HOME)/installed: PACKAGES := parliament==1.6.4 'setuptools<81'

$(AZ_HOME)/installed $(PARLIAMENT_HOME)/installed: | $(ENV)
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python "$(@D)"
	$(BIN)/uv pip install --quiet --system-certs --python "$(@D)" $(PACKAGES)
	@touch "$@"

$(KUSTO_HOME)/installed:
	npm install --silent --no-audit --no-fund --no-update-notifier --prefix "$(@D)" @kusto/language-service-next@12.4.1
	@touch "$@"

test-slow: checkers
test-slow: export TAGFOLLOW_AZ := $(AZ_HOME)/bin/python
test-slow: export TAGFOLLOW_PARLIAMENT := $(PARLIAMENT_HOME)/bin/python
test-slow: export TAGFOLLOW_KUSTO := $(KUSTO_HOME)/node_modules/@kusto/language-service-next
test-slow: export TAGFOLLOW_SAM := $(SAM_HOME)/bin/sam
