//! The example in the guide to writing a backend works as the guide says.

use crate::compiler::Crate;

const GUIDE: &str = include_str!("../../docs/writing-a-backend.md");

fn block(language: &str) -> &'static str {
    let (_, rest) = GUIDE.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
fn it_prints_what_the_guide_shows() {
    let program = Crate::new(block("rust")).compile(&[]);
    let (command, output) = block("console").split_once('\n').unwrap();
    let variable = command.split(' ').nth(1).unwrap().split_once('=').unwrap();
    assert_eq!(program.run(&[variable]), output);
    assert_eq!(program.run(&[]), "");
}
