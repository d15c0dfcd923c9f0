use jvmprof_model::{ApplicationHints, Method, MethodKind};

use super::{Application, Basis, CodeOwner};

fn method(name: &str) -> Method {
    let (owner, name) = name.rsplit_once('.').unwrap();
    Method { owner: owner.into(), ..Method::bare(MethodKind::Java, name) }
}

/// `own` are the packages that a recording states, and `sampled` its methods. Both are separated by spaces.
fn guess(main_class: &str, own: &str, sampled: &str) -> (String, Basis) {
    let mut hints = ApplicationHints::default();
    hints.main_class = Some(main_class.to_owned()).filter(|class| !class.is_empty());
    own.split_whitespace().for_each(|package| hints.add_package(package));
    let guessed = Application::guess(&hints, Vec::from_iter(sampled.split_whitespace().map(method)).iter());
    (guessed.packages.join(" "), guessed.basis)
}

#[test]
fn class_locations_take_in_the_projects_other_modules_but_not_the_launcher() {
    let guessed = guess(
        "org.springframework.boot.loader.launch.JarLauncher",
        "org.springframework.boot.loader com.acme.shop.web",
        "com/acme/shop/domain/Order.total com/acme/vendored/Json.parse net/unheard/Of.run",
    );
    assert_eq!(guessed, ("com.acme.shop".into(), Basis::ClassLocations));
}

#[test]
fn a_main_class_under_an_umbrella_does_not_claim_its_neighbours() {
    let sampled = "org/apache/cassandra/db/Row.merge org/apache/commons/Text.trim";
    let guessed = guess("org.apache.cassandra.service.Daemon", "", sampled);
    assert_eq!(guessed, ("org.apache.cassandra".into(), Basis::MainClass));
}

#[test]
fn a_sampled_main_method_stands_in_for_the_main_class() {
    let sampled =
        "org/springframework/boot/loader/JarLauncher.main shop/App.main shop/web/Api.get net/unheard/Of.run";
    assert_eq!(guess("", "", sampled), ("shop".into(), Basis::MainClass));
}

#[test]
fn without_evidence_the_jdk_and_known_libraries_are_ruled_out() {
    let sampled = "java/lang/Thread.run org/h2/Driver.connect io/github/someone/tool/a/A.a io/github/someone/tool/b/B.b";
    assert_eq!(guess("", "", sampled), ("io.github.someone.tool".into(), Basis::Elimination));
    assert_eq!(guess("", "", "java/lang/Thread.run").0, "");
}

#[test]
fn proxies_are_not_the_applications_code_and_the_unnamed_package_has_no_subpackages() {
    let application = Application { packages: vec![String::new(), "com.acme".into()], basis: Basis::Named };
    let owners = [
        "Main.run",
        "com/acme/Shop.lambda$buy$0",
        "com/acme/Shop$$SpringCGLIB$$0.buy",
        "org/h2/Db.get",
        "java/util/List.of",
    ];
    let expected = [
        CodeOwner::Application,
        CodeOwner::Application,
        CodeOwner::Library,
        CodeOwner::Library,
        CodeOwner::Jdk,
    ];
    assert_eq!(owners.map(|name| application.owner(&method(name))), expected.map(Some));
}
