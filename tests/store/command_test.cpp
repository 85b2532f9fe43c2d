// The `holdfast` command, as a shell runs it.
#include "store/command.hpp"

#include "store/samples.hpp"

using test::as_word;
using test::expect_command;

TEST_CASE("the command explains, checks and draws a file, and its status tells of findings") {
  const std::string sample = as_word(test::sample_file("every_kind.hfg"));
  expect_command("--help", 0, "profile");
  expect_command("explain" + sample, 0, "Optimised");
  expect_command("draw" + sample, 0, "digraph");
  expect_command("check" + sample, 0, "No mistake");
  hf::GraphBuilder g;
  g.kernel(test::kernel("add"), {.block = 8}, g.device_buffer<int>(7), 1, 8);
  expect_command("check" + as_word(test::Saved(g.build()).path), 1, "element 7");

  expect_command("", 2, "a command is missing");
  expect_command("paint" + sample, 2, "\"paint\" is not a command");
  expect_command("check", 2, "takes one file");
  expect_command("run --fast" + sample, 2, "--fast is not an option");
  expect_command("run --set n" + sample, 2, "NAME=VALUE");
  expect_command("check /dev/null", 2, "holdfast: cannot open");
}
