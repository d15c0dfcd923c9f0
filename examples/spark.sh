#!/usr/bin/env bash
# Usage: examples/spark.sh FOLDER
# Profiles a Spark job on a local cluster of two executors, and merges their recordings in FOLDER.
# It needs spark-sql on PATH (pip install pyspark), and a JDK that Spark runs on in JAVA_HOME.

out=$(realpath -m "${1:?usage: examples/spark.sh FOLDER}")
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../scripts/common.sh"

have spark-sql || fail "spark-sql is not on PATH; pip install pyspark"
build_agent
mkdir -p "$out"
cd "$out"

# Executors are started through the launcher script's variables, which a local cluster does not set by itself.
SPARK_HOME=$(python3 -c 'import pyspark; print(pyspark.__path__[0])')
export SPARK_HOME SPARK_SCALA_VERSION=2.13 SPARK_LOCAL_IP=127.0.0.1
agent="-agentpath:$JVMPROF_BUILD/libprofiler.so=start,event=cpu,file=$out/executor-%p.jfr"
spark-sql --master 'local-cluster[2,1,1024]' --conf spark.ui.enabled=false \
    --conf spark.scheduler.minRegisteredResourcesRatio=1 --conf spark.sql.catalogImplementation=in-memory \
    --conf "spark.executor.extraJavaOptions=$agent" \
    -e 'SELECT max(sha2(CAST(id AS STRING), 256)) FROM range(0, 20000000, 1, 8)' 2>spark.log

"$JVMPROF_BUILD/jvmprof" convert executor-*.jfr executors.html
"$JVMPROF_BUILD/jvmprof" summary executor-*.jfr
