//! How much the tool slows a parallel loop of 100 µs. It needs what `.ci/real-tools openmp` installs.
//!
//! A runtime asks for its tool once, so each setting is a process. They take turns at short rounds,
//! and a figure is the median over rounds of the ratio to the process without a tool.
#![allow(unsafe_code)]

#[path = "../tests/ompt/llvm.rs"]
#[allow(dead_code)]
mod llvm;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use rangemark_testkit::{tempdir, timing};

rangemark_ompt::tool!();

const WARM_UP: usize = 15;
const ROUNDS: usize = 200;
const LOOPS_PER_ROUND: usize = 200;

/// For each number of steps on stdin, prints the microseconds that a loop takes: the mean and the median.
fn serve(library: &str) {
    // SAFETY: the library is `loop.c`.
    let parallel_loop: extern "C" fn(i64) -> f64 =
        unsafe { llvm::function(library, "parallel_loop") };
    rangemark::scope!("rounds");
    for steps in std::io::stdin().lines() {
        let steps = steps.unwrap().parse().unwrap();
        // The workers have gone to sleep since the last round.
        parallel_loop(steps);
        let mut start = Instant::now();
        let times = [(); LOOPS_PER_ROUND].map(|()| {
            parallel_loop(steps);
            let began = std::mem::replace(&mut start, Instant::now());
            (start - began).as_secs_f64() * 1e6
        });
        let mean = times.iter().sum::<f64>() / LOOPS_PER_ROUND as f64;
        println!("{mean} {}", median(times.into_iter()));
    }
    let traced = std::env::var_os("RANGEMARK_TRACE").is_some();
    assert_eq!(rangemark_ompt::status().is_connected(), traced);
}

struct Server(Child, BufReader<ChildStdout>);

impl Server {
    fn round(&mut self, steps: u64) -> [f64; 2] {
        // The previous server's workers spin for a millisecond.
        std::thread::sleep(Duration::from_millis(2));
        writeln!(self.0.stdin.as_ref().unwrap(), "{steps}").unwrap();
        let line = (&mut self.1).lines().next().unwrap().unwrap();
        <[_; 2]>::from(line.split_once(' ').unwrap()).map(|time| time.parse().unwrap())
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    if let Ok(library) = std::env::var("LOOP_LIBRARY") {
        return serve(&library);
    }
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let folder = tempdir().unwrap();
    let library = llvm::compile("benches/loop.c", &[], folder.path());
    let tool_folder = tempdir().unwrap();
    let idle_tool = llvm::compile("benches/idle_tool.c", &[], tool_folder.path());
    let trace = folder.path().join("loop-%p.pftrace");
    let traced = |level| [("RANGEMARK_TRACE", trace.to_str().unwrap()), ("RANGEMARK_LEVEL", level)];
    let settings: [&[_]; 7] = [
        &[("OMP_TOOL", "disabled")],
        &[("OMP_TOOL", "disabled")],
        &[],
        &traced("none"),
        &traced("low"),
        &traced("high"),
        &[("OMP_TOOL_LIBRARIES", idle_tool.to_str().unwrap())],
    ];
    let mut servers = settings.map(|variables| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.env_clear().env("LOOP_LIBRARY", &library).env("KMP_BLOCKTIME", "1");
        // Otherwise any other process makes the system put two workers on one core.
        command.env("OMP_PROC_BIND", "true");
        command.envs(variables.iter().copied()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        Server(process, output)
    });

    // The first rounds only find how many steps take 100 µs, and the later ones keep track of it.
    let (mut steps, mut per_step, mut rounds) = (1000, Vec::new(), Vec::new());
    for _ in 0..WARM_UP + ROUNDS {
        let times = servers.each_mut().map(|server| server.round(steps));
        per_step.push(times[0][0] / steps as f64);
        steps = (100.0 / median(per_step.iter().rev().take(WARM_UP).copied())).ceil() as u64;
        rounds.push(times);
    }
    let rounds = &rounds[WARM_UP..];
    for Server(process, _) in &mut servers {
        assert!(process.wait().unwrap().success());
    }

    let slower = |n: usize, by: usize| {
        median(rounds.iter().map(|times| (times[n][by] / times[0][by] - 1.0) * 100.0))
    };
    let (percent, plain) = (|n| slower(n, 0), median(rounds.iter().map(|times| times[0][0])));
    let basis =
        format!("{plain:.1} µs; two runs without a tool differ by {:.2}%", percent(1).abs());
    timing::at_most("OpenMP loop, nothing on: % slower", percent(2), 0.5, &basis);
    let [none, low, idle] = [3, 4, 6].map(percent);
    // The median loop is one in which the trace's writer did not take a worker's core.
    let without_writer = slower(5, 1);
    let basis = format!(
        "{without_writer:.2}% without the writer's turns, {low:.2}% at `low`, \
         {none:.2}% at `none`, {idle:.2}% under an empty tool in C"
    );
    timing::at_most("OpenMP loop, `trace` at `high`: % slower", percent(5), 2.0, basis);
}
