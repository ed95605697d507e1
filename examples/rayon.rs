//! Renders the Mandelbrot set with a parallel iterator, and measures it with a batch of workloads.
//!
//! ```text
//! RANGEMARK_LEVEL=high RANGEMARK_TRACE=run.pftrace cargo run --release --example rayon --features rayon
//! ```

use rangemark::{Level, ParallelIteratorExt, Rayon, record, run_tagged_workloads, scope, task};
use rayon::prelude::*;

const SIZE: usize = 512;
const MAX_STEPS: u16 = 250;
/// The side of the square that is drawn, in the complex plane.
const SIDE: f64 = 3.0;
const BANDS: usize = 8;

fn main() {
    let workers = rayon::ThreadPoolBuilder::new().num_threads(4);
    workers.thread_name(|i| format!("rayon-{i}")).build_global().expect("no pool was built before");

    let frame = task!("frame");
    let area = area(&render());
    record!(frame; area);
    println!("the set's area is about {area:.2}");
}

/// One task on the calling thread and, at `high`, one for each job on the workers.
fn render() -> Vec<u16> {
    scope!("render"; size = SIZE);
    let mut image = vec![0; SIZE * SIZE];
    let rows = image.par_chunks_mut(SIZE).enumerate().with_min_len(32).with_max_len(32);
    rows.task_per_job(|| task!(level: Level::High, "rows")).for_each(|(y, row)| {
        let at = |pixel: usize| (pixel as f64 / SIZE as f64 - 0.5) * SIDE;
        for (x, pixel) in row.iter_mut().enumerate() {
            *pixel = steps_to_escape(at(x) - 0.5, at(y));
        }
    });
    image
}

fn steps_to_escape(re: f64, im: f64) -> u16 {
    let (mut x, mut y) = (0.0, 0.0);
    let escapes = |_: &u16| {
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
        x * x + y * y > 4.0
    };
    (0..MAX_STEPS).find(escapes).unwrap_or(MAX_STEPS)
}

/// One task, `count`, and at `high` one for each band.
fn area(image: &[u16]) -> f64 {
    let mut inside = [0; BANDS];
    let bands = image.chunks(image.len() / BANDS).zip(&mut inside).map(|(band, inside)| {
        move || *inside = band.iter().filter(|&&steps| steps == MAX_STEPS).count()
    });
    run_tagged_workloads(&Rayon, "count", bands);
    inside.iter().sum::<usize>() as f64 / image.len() as f64 * SIDE * SIDE
}
