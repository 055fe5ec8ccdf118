#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "tests/support/worker_process.h"

namespace pooltune::internal {
namespace {

using nlohmann::json;
using testing::HasSubstr;

const WorkerSetup marker_setup{.request = {.shape = {2, 3, 4}, .kernel = {2}, .stride = {2}}, .threads = 2};
const Contender general{ContenderKind::General};
const Contender marker{ContenderKind::Tuned, MARKER_LIBRARY};

TEST(Worker, VerifiesEachContender) {
    WorkerProcess worker;
    EXPECT_EQ(worker.ask(marker_setup).threads, 2);
    const WorkerReply reply = worker.ask(WorkerRequest{Operation::Verify, {marker, general}});
    ASSERT_EQ(reply.measurements.size(), 2) << reply.error;
    EXPECT_THAT(reply.measurements[0].mismatch, HasSubstr("y[0, 0, 0] is 7, but should be"));
    EXPECT_EQ(reply.measurements[1].mismatch, "");
}

TEST(Worker, TimesEachContender) {
    WorkerProcess worker;
    worker.ask(marker_setup);
    const WorkerReply reply = worker.ask(WorkerRequest{Operation::Time, {marker, general, {ContenderKind::Floor}}, 4});
    ASSERT_EQ(reply.measurements.size(), 3) << reply.error;
    for (const Measurement &measurement : reply.measurements) {
        EXPECT_EQ(measurement.rounds, 4);
        EXPECT_GT(measurement.median, 0);
        EXPECT_EQ(measurement.tuned, &measurement == reply.measurements.data());
    }
}

TEST(Worker, ReportsWhatItCannotServeAndCarriesOn) {
    WorkerProcess worker;
    const auto verify = [&](const Contender &contender) {
        return worker.ask(WorkerRequest{Operation::Verify, {contender}});
    };
    EXPECT_THAT(worker.ask(WorkerSetup{.request = {.shape = {1, 1, 4}, .kernel = {2}}}).error, HasSubstr("stride"));
    EXPECT_EQ(worker.ask(WorkerSetup{.request = marker_setup.request, .pass = Pass::Backward}).error, "");
    EXPECT_NE(worker.ask("nonsense").error, "");
    EXPECT_THAT(verify({ContenderKind::Tuned, "missing.so"}).error, HasSubstr("cannot load"));
    EXPECT_THAT(verify({ContenderKind::Floor}).error, HasSubstr("no result to verify"));
    EXPECT_THAT(verify(marker).error, HasSubstr("not tuned for backward"));
    const Measurement fallback = verify({ContenderKind::Loaded, MARKER_LIBRARY}).measurements.at(0);
    EXPECT_FALSE(fallback.tuned);
    EXPECT_EQ(fallback.mismatch, "");
}

TEST(Worker, DiesWithItsParentEvenIfItsInputStaysOpen) {
    std::optional<WorkerProcess> worker;
    std::thread([&] { worker.emplace().ask(marker_setup); }).join();
    const int status = worker->wait();
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << status;
}

}  // namespace
}  // namespace pooltune::internal
