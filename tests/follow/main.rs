//! Work that crosses threads and futures, and the tools that test it.

mod attribute;
mod captures;
mod contexts;
mod examples;
mod expectations;
mod filing;
mod futures;
mod layer;
mod off;
mod parallel;
mod schedulers;

use rangemark::testing::Capture;

/// Compares a capture's tree with a snapshot, which is indented as the code around it.
#[track_caller]
fn assert_tree(seen: &Capture, snapshot: &str) {
    let lines: Vec<_> = snapshot.lines().filter(|line| !line.trim().is_empty()).collect();
    let margin = lines.first().map_or(0, |line| line.len() - line.trim_start().len());
    let expected: String = lines.iter().map(|line| format!("{}\n", &line[margin..])).collect();
    assert!(seen.to_string() == expected, "expected\n{expected}\nobserved\n{seen}");
}

fn on_another_thread(work: impl FnOnce() + Send) {
    std::thread::scope(|threads| threads.spawn(work).join().unwrap());
}

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// Returns `Pending` once, on any executor.
async fn pause() {
    let mut paused = false;
    std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut paused, true) { ().into() } else { std::task::Poll::Pending }
    })
    .await;
}

fn poll<F: Future>(future: std::pin::Pin<&mut F>) -> std::task::Poll<F::Output> {
    future.poll(&mut std::task::Context::from_waker(std::task::Waker::noop()))
}

fn finish<F: Future>(future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    loop {
        if let std::task::Poll::Ready(output) = poll(future.as_mut()) {
            return output;
        }
    }
}

/// A backend that logs tasks and marks from the whole process, for tests in one of their own.
#[derive(Default)]
struct Log(std::sync::Mutex<Vec<String>>);

impl Log {
    fn start() -> &'static Log {
        let log = rangemark::registry::register(Log::default()).unwrap();
        rangemark::registry::enable("log").unwrap();
        log
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    fn add(&self, what: &str, name: &str, fields: &[rangemark::Field<'_>]) {
        let fields: String = fields.iter().map(|field| format!(" {field}")).collect();
        self.0.lock().unwrap().push(format!("{what} {name}{fields}"));
    }
}

impl rangemark::ProfilerStubs for Log {
    fn name(&self) -> &str {
        "log"
    }

    fn mark(&self, event: &rangemark::Event<'_>) {
        self.add("mark", event.name(), event.fields());
    }

    fn range_push(&self, event: &rangemark::Event<'_>) {
        let what = if event.share_of().is_some() { "share" } else { "begin" };
        self.add(what, event.name(), event.fields());
    }

    fn range_pop(&self, end: &rangemark::End<'_>) {
        self.add("end", end.name(), end.fields());
    }
}
