//! Packages whose role is known by their name.

use jvmprof_model::is_inside;

/// Programs whose main class only starts other people's code.
const LAUNCHERS: &[&str] = &[
    "clojure",
    "com.intellij",
    "com.sun.tools.javac.launcher",
    "groovy",
    "io.quarkus",
    "org.apache.catalina",
    "org.apache.flink",
    "org.apache.hadoop.util",
    "org.apache.maven",
    "org.apache.spark",
    "org.codehaus",
    "org.eclipse.equinox",
    "org.eclipse.jetty",
    "org.gradle",
    "org.jboss",
    "org.junit",
    "org.openjdk.jmh",
    "org.springframework.boot.loader",
    "org.testng",
    "scala",
    "worker.org.gradle",
];

/// Widely used libraries, beside the launchers. The list matters only for recordings that do not say where classes were
/// loaded from.
const LIBRARIES: &[&str] = &[
    "akka",
    "ch.qos",
    "com.amazonaws",
    "com.datadog",
    "com.fasterxml",
    "com.github.benmanes",
    "com.google",
    "com.microsoft.sqlserver",
    "com.mongodb",
    "com.mysql",
    "com.sun",
    "com.zaxxer",
    "datadog",
    "io.grpc",
    "io.ktor",
    "io.lettuce",
    "io.micrometer",
    "io.micronaut",
    "io.netty",
    "io.opentelemetry",
    "io.reactivex",
    "io.undertow",
    "io.vertx",
    "jakarta",
    "jvmprof",
    "kotlin",
    "kotlinx",
    "net.bytebuddy",
    "okhttp3",
    "okio",
    "one.profiler",
    "oracle",
    "org.apache",
    "org.aspectj",
    "org.bouncycastle",
    "org.eclipse",
    "org.glassfish",
    "org.h2",
    "org.hibernate",
    "org.jooq",
    "org.objectweb",
    "org.postgresql",
    "org.slf4j",
    "org.springframework",
    "org.w3c",
    "org.xml",
    "org.yaml",
    "reactor",
    "redis",
    "software.amazon",
    "tools.jackson",
];

/// Second name parts under which many unrelated projects live, as in `org.apache.kafka` or `uk.co.acme`.
const UMBRELLAS: &[&str] = &[
    "ac",
    "apache",
    "co",
    "com",
    "eclipse",
    "github",
    "gitlab",
    "google",
    "gov",
    "jetbrains",
    "openjdk",
    "org",
    "springframework",
    "sun",
];

pub(super) fn is_launcher(name: &str) -> bool {
    LAUNCHERS.iter().any(|prefix| is_inside(name, prefix))
}

pub(super) fn is_library(name: &str) -> bool {
    is_launcher(name) || LIBRARIES.iter().any(|prefix| is_inside(name, prefix))
}

/// How many parts of a dotted package name identify its owner: two in `com.acme.shop`, and one in `shop.web`.
pub(super) fn owner_parts(package: &str) -> usize {
    let mut parts = package.split('.');
    match (parts.next(), parts.next()) {
        (Some(domain), Some(second)) if domain.len() <= 3 => 2 + usize::from(UMBRELLAS.contains(&second)),
        _ => 1,
    }
}
