#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace {

unsigned tests_run = 0;
unsigned tests_chosen = 0;

struct Counter : doctest::IReporter {
  explicit Counter(const doctest::ContextOptions& /*options*/) {}
  void test_case_start(const doctest::TestCaseData& /*test*/) override { ++tests_run; }
  void report_query(const doctest::QueryData& query) override {
    ++tests_run;
    if (query.run_stats != nullptr) tests_chosen = query.run_stats->numTestCasesPassingFilters;
  }
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
};

REGISTER_LISTENER("counter", 1, Counter);

}  // namespace

// What the sanitizers find inside the driver itself: 200 bytes for each launch of a graph with user
// objects, a copy of a kernel's arguments that all threads share, and the end of a stream's lock.
// (A std::mutex is never passed to pthread_mutex_destroy.)
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): their names
extern "C" const char* __lsan_default_suppressions() { return "leak:cuGraphLaunch"; }
extern "C" const char* __tsan_default_suppressions() {
  return "race:cudaLaunchKernel\nrace:pthread_mutex_destroy";
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// A run in which every test was skipped has not passed, and one that chose none has failed.
int main(int argc, char** argv) {
  const int status = doctest::Context(argc, argv).run();
  if (status != 0 || tests_run > 0) return status;
  std::vector<const char*> counting(argv, argv + argc);
  counting.insert(counting.end(), {"--count", "--no-skip", "--quiet"});
  doctest::Context(argc + 3, counting.data()).run();
  if (tests_chosen == 0) return std::puts("No test matches."), 1;
  const char* required = std::getenv("HOLDFAST_REQUIRE_GPU");
  std::puts("No test ran: these need a GPU.");
  return required != nullptr && std::string_view(required) == "1" ? 1 : 77;
}
