// pooltune report, from outside and on made-up searches.
#include "autotune/progress_chart.h"
#include "autotune/report_page.h"
#include "tests/autotune/command_runner.h"

namespace pooltune::internal {
namespace {

using testing::ContainsRegex;

using ReportTest = CommandTest;

TEST_F(ReportTest, ShowsTheFiguresOfAnotherMachinesSearch) {
    fs::copy(concat(POOLTUNE_FIXTURES, "/format1"), root / "out");
    EXPECT_THAT(ok({command, "report", "out"}).out, HasSubstr("out/report.html, with 5 kernels"));
    const std::string page = read("out/report.html");
    EXPECT_THAT(page, AllOf(HasSubstr("5 kernels, 1 timed"), HasSubstr("Timed on Some CPU, 2 threads, warm cache"),
                            HasSubstr("Another build"), HasSubstr("timed_out</b>"), HasSubstr("has no search")));
    EXPECT_THAT(page, ContainsRegex("<td>2.00 us<td>2.00x<td>[0-9.]+x<td>-<td>2<td><b class=bad>1</b>"));
    EXPECT_THAT(page, Not(ContainsRegex("<script|<link|src=|url\\(|https?:")));
}

TEST_F(ReportTest, TimesTheFloorHereAndKeepsNamesAsText) {
    std::string config = general_config(1, 1);
    write("odd.yaml", config.replace(config.find("w0"), 2, R"("</a><script>alert('&amp;\"')</script>")"));
    ok({command, "tune", "odd.yaml", "-o", "out"});
    EXPECT_EQ(logged(R"("floor_seconds":0.0})"), 1);
    ok({command, "report", "out"});
    EXPECT_THAT(read("out/report.html"),
                AllOf(ContainsRegex("[0-9]%<meter"), Not(HasSubstr("<script")),
                      HasSubstr("&#60;/a&#62;&#60;script&#62;alert(&#39;&#38;amp;&#34;&#39;)")));

    ok({command, "tune", "odd.yaml", "-o", "limited", "--time-limit", "1h"});
    EXPECT_EQ(ok({command, "report", "limited"}).err, "");
    EXPECT_THAT(read("limited/report.html"), ContainsRegex("[0-9]%<meter"));
}

TEST_F(ReportTest, NeedsResultsAndOverwritesOnlyItsOwnPage) {
    EXPECT_THAT(expect_exit(2, {command, "report", "out"}).err, HasSubstr("no file out/tuned.yaml"));
    EXPECT_FALSE(fs::exists(root / "out"));
    write("out/tuned.yaml", "format: 1\nworkloads: []\n");
    ok({command, "report", "out"});
    ok({command, "report", "out"});
    write("out/report.html", "mine");
    EXPECT_THAT(expect_exit(2, {command, "report", "out"}).err, HasSubstr("not written by pooltune"));
    EXPECT_EQ(read("out/report.html"), "mine");
}

TEST(ReportPage, ShoutsAboutWrongResultsAndKeepsTheLogsTextAsText) {
    const KernelTask task = kernel_tasks(config_from(tiny_config)).at(0);
    TrialKey key;
    key.device = key.cache = "<i>";
    const std::string page = report_page({{task, {}, key, {{{}, Outcome::Wrong, "<i>"}}}});
    EXPECT_THAT(page, AllOf(HasSubstr("1 candidate gave WRONG RESULTS"), Not(HasSubstr("<i>"))));
    EXPECT_EQ(occurrences(page, "&#60;i&#62;"), 3);
}

TEST(ReportPage, TheBestSoFarRisesOnlyForFasterCandidates) {
    const auto trial = [](int tile_width, double score) {
        return Trial{
            .schedule = {.algorithm = Algorithm::Separable, .tile_width = tile_width}, .score = score, .cost = 1};
    };
    const Trial excluded{.schedule = {}, .score = 1, .cost = 1};
    const std::string chart = progress_chart({trial(1, 4), excluded, trial(2, 8), trial(3, 2)}, trial(3, 2).schedule);
    // Both axes run from 0 to 4: across from 42 to 466, and up from 136 to 10.
    EXPECT_THAT(chart, AllOf(HasSubstr(R"(d="M148.0 104.5H466.0V73.0H466.0")"),
                             HasSubstr(R"(class="winner" cx="466.0" cy="73.0")")));
}

}  // namespace
}  // namespace pooltune::internal
