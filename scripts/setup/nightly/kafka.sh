# shellcheck shell=bash
# Fetches a Kafka broker's jars, and installs DataHub's Actions framework with our
# Action. The test starts and stops the broker.
kafka_action=integrations/datahub-action
command -v mvn >/dev/null && command -v java >/dev/null || apt_install maven default-jre-headless

kafka_jars=$CACHE/kafka-$(sha256sum <"$kafka_action/testdata/pom.xml" | cut -c1-12)
if [[ ! -d $kafka_jars ]]; then
  kafka_work=$(mktemp -d "$CACHE/kafka.XXXXXX")
  cp "$kafka_action/testdata/pom.xml" "$kafka_work"
  mvn --batch-mode --quiet --strict-checksums --file "$kafka_work/pom.xml" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies || return
  mv "$kafka_work/target/dependency" "$kafka_jars"
  rm -rf "$kafka_work"
fi

venv actions "$kafka_action/testdata/requirements.txt"
kafka_stamp=$(cat "$kafka_action/pyproject.toml" "$kafka_action"/src/*/*.py | sha256sum)
if [[ $(cat "$CACHE/actions/.action" 2>/dev/null) != "$kafka_stamp" ]]; then
  # From a copy, because the build leaves files beside its source.
  kafka_work=$(mktemp -d)
  cp -r "$kafka_action/pyproject.toml" "$kafka_action/src" "$kafka_work"
  pip_install actions --no-deps --reinstall "$kafka_work" || return
  rm -rf "$kafka_work"
  echo "$kafka_stamp" >"$CACHE/actions/.action"
fi

export COUNTERFOIL_TEST_KAFKA_JARS=$kafka_jars
export COUNTERFOIL_TEST_ACTIONS_PYTHON=$CACHE/actions/bin/python
