//! Assembles a seccomp program. The `seccompiler` crate cannot hand a call to a supervisor, nor give one filter
//! several verdicts.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter,
};

#[derive(Clone, Copy)]
pub(super) enum Verdict {
    Allow,
    Ask,
    /// Returns this error number without making the call; 0 pretends that it worked.
    Fail(i32),
}

/// A condition on the low 32 bits of an argument, which are all that the kernel reads of an `int`.
#[derive(Clone, Copy)]
pub(super) enum Test {
    Is(u32, i32),
    HasAny(u32, i32),
    Masked { argument: u32, mask: i32, is: i32 },
}

pub(super) struct Program(Vec<sock_filter>);

impl Program {
    /// Starts by turning away other architectures' calls, whose numbers mean other things, and calls above `newest`.
    pub fn new(architecture: u32, newest: c_long) -> Self {
        let absent = verdict(Verdict::Fail(libc::ENOSYS));
        let check_architecture = [load(4), jump(BPF_JEQ, architecture, 1, 0), absent];
        Self([check_architecture, [load(0), jump(BPF_JGT, newest as u32, 0, 1), absent]].concat())
    }

    pub fn always(&mut self, calls: &[c_long], outcome: Verdict) {
        for (index, call) in calls.iter().enumerate() {
            let later = calls.len() - 1 - index;
            self.0.push(jump(BPF_JEQ, *call as u32, later, usize::from(later == 0)));
        }
        self.0.extend((!calls.is_empty()).then(|| verdict(outcome)));
    }

    /// The first case whose tests all hold decides.
    pub fn cases(&mut self, call: c_long, cases: &[(&[Test], Verdict)], otherwise: Verdict) {
        let mut body = Vec::new();
        for (tests, outcome) in cases {
            // Built backwards, so that each test knows how far it is to the next case.
            let mut case = vec![verdict(*outcome)];
            for test in tests.iter().rev() {
                let argument = |index: u32| load(16 + 8 * index);
                let check = match *test {
                    Test::Is(index, value) => vec![argument(index), jump(BPF_JEQ, value as u32, 0, case.len())],
                    Test::HasAny(index, bits) => vec![argument(index), jump(BPF_JSET, bits as u32, 0, case.len())],
                    Test::Masked { argument: index, mask, is } => vec![
                        argument(index),
                        statement(BPF_ALU | BPF_AND, mask as u32),
                        jump(BPF_JEQ, is as u32, 0, case.len()),
                    ],
                };
                case.splice(..0, check);
            }
            body.extend(case);
        }
        body.push(verdict(otherwise));
        self.0.push(jump(BPF_JEQ, call as u32, 0, body.len()));
        self.0.extend(body);
    }

    pub fn allow_the_rest(mut self) -> Vec<sock_filter> {
        self.0.push(verdict(Verdict::Allow));
        self.0
    }
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn jump(comparison: u32, value: u32, if_true: usize, if_false: usize) -> sock_filter {
    let distance = |steps| u8::try_from(steps).expect("the filter's rules are short");
    sock_filter { jt: distance(if_true), jf: distance(if_false), ..statement(BPF_JMP | comparison, value) }
}

fn verdict(verdict: Verdict) -> sock_filter {
    let action = match verdict {
        Verdict::Allow => libc::SECCOMP_RET_ALLOW,
        Verdict::Ask => libc::SECCOMP_RET_USER_NOTIF,
        Verdict::Fail(error) => libc::SECCOMP_RET_ERRNO | error as u32,
    };
    statement(BPF_RET, action)
}
