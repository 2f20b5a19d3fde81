//! The GitHub Action's step and the pre-commit hook's command, as their files define them.

use super::*;

fn definition(file: &str) -> Value {
    document(&std::fs::read_to_string(file).unwrap())
}

/// Runs the Action's step as a runner would, and returns it with its outputs.
fn run_action(project: &Project, inputs: Value) -> (Done, String) {
    let action = definition("action.yml");
    let step = &action["runs"]["steps"][0];
    let script = step["run"].as_str().unwrap();
    assert!(!script.contains("${{"), "an input must reach the shell only through the environment");
    let outputs = project.folder.write(".outputs", "");
    let mut bash = project.command("/usr/bin/env");
    bash.args(["bash", "-c", script]).env("GITHUB_OUTPUT", &outputs);
    bash.env("GITHUB_ACTION_PATH", std::env::current_dir().unwrap());
    for (variable, expression) in step["env"].as_object().unwrap() {
        let input = expression.as_str().unwrap().trim_start_matches("${{ inputs.").trim_end_matches(" }}");
        bash.env(variable, inputs[input].as_str().or(action["inputs"][input]["default"].as_str()).unwrap());
    }
    (Done::of(&mut bash), std::fs::read_to_string(outputs).unwrap())
}

#[test]
fn the_action_annotates_and_takes_each_line_as_one_argument() {
    let project = Project::of(&[("my app/a.yaml", &config_map("A")), ("-$(touch made).yaml", &config_map("b"))]);
    let (done, outputs) =
        run_action(&project, json!({"paths": "my app\n", "flags": "--offline\r\n\n--namespace=shop"}));
    done.ends(1, &["::error file=my app/a.yaml,line=4,", "shop/A"]);
    assert_eq!(outputs, "status=1\n");

    let inputs = json!({"paths": "-$(touch made).yaml", "flags": "--offline", "output": "json", "report-file": "out"});
    let (done, outputs) = run_action(&project, inputs);
    assert_eq!((&*done.ends(0, &[]).stdout, &*outputs), ("", "status=0\n"));
    assert_eq!(definition(project.folder.path().join("out").to_str().unwrap())["objects"][0]["name"], "b");
    assert!(!project.folder.path().join("made").exists());
}

#[test]
fn the_pre_commit_hook_checks_the_repository_with_no_cluster() {
    let hook = &definition(".pre-commit-hooks.yaml")[0];
    let words = [&hook["entry"]].into_iter().chain(hook["args"].as_array().unwrap());
    let line = words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ");
    let project = Project::of(&[("apps/a.yaml", &config_map("A")), (".pre-commit-config.yaml", "repos: []\n")]);
    project.run(&line).ends(1, &["apps/a.yaml:4:9"]);
    project.edit("apps/a.yaml", "name: A", "name: a");
    project.run(&line).ends(0, &[]);
}
