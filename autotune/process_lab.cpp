#include "autotune/process_lab.h"

namespace pooltune::internal {

double time_floor(WorkerClient &worker) {
    return worker.ask({Operation::Time, {{ContenderKind::Floor}}, 7, 0.02}).front().median;
}

Contender ProcessLab::contender(const Schedule &schedule) {
    if (schedule.algorithm == Algorithm::General) return {ContenderKind::General};
    return {ContenderKind::Tuned, candidates_.library(schedule)};
}

std::vector<Measurement> ProcessLab::ask(const WorkerRequest &request) {
    try {
        return worker_.ask(request);
    } catch (const ChildFailed &failure) {
        throw CandidateFault{failure.timed_out() ? Outcome::TimedOut : Outcome::Crashed, failure.what()};
    } catch (const WorkerRefused &refusal) {
        throw CandidateFault{Outcome::Crashed, refusal.what()};
    }
}

void ProcessLab::verify(const Schedule &schedule) {
    const std::string mismatch = ask({Operation::Verify, {contender(schedule)}}).front().mismatch;
    if (!mismatch.empty()) throw CandidateFault{Outcome::Wrong, mismatch};
}

std::vector<Reading> ProcessLab::time(const std::vector<Schedule> &schedules, Effort effort) {
    WorkerRequest request{Operation::Time, {}, effort.rounds, effort.seconds};
    for (const Schedule &schedule : schedules) request.contenders.push_back(contender(schedule));
    std::vector<Reading> readings;
    for (const Measurement &measured : ask(request)) {
        readings.push_back(reading_of(measured.median, measured.spread, measured.rounds));
    }
    return readings;
}

}  // namespace pooltune::internal
