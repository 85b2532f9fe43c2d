#include <gsl/util>

#include "bindings/bindings.hpp"
#include "command/command.hpp"
#include "errors.hpp"
#include "host/host_thread.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): the names are nanobind's
NB_MODULE(_core, module) {
  using namespace holdfast::detail::python;
  // What is still in flight at the end is left to the operating system.
  nb::set_leak_warnings(false);
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] {
    const auto end = gsl::finally([] {
      shut_down();
      release_pins();
    });
    wait_for_queued();
  }));
  translate_errors();

  module.attr("__version__") = holdfast::detail::core::cat(
      HOLDFAST_VERSION_MAJOR, '.', HOLDFAST_VERSION_MINOR, '.', HOLDFAST_VERSION_PATCH);
  bind_params(module);
  bind_buffers(module);
  bind_code(module);
  bind_streams(module);
  bind_nodes(module);
  bind_exec(module);
  bind_graph(module);
  bind_builder(module);
  module.def("_command", [](const std::vector<nb::bytes>& words) {
    std::vector<std::string> texts;
    for (const nb::bytes& word : words) texts.emplace_back(word.c_str());
    std::vector<char*> arguments;
    for (std::string& text : texts) arguments.push_back(text.data());
    arguments.push_back(nullptr);
    return unlocked(
        [&] { return holdfast::command::run(static_cast<int>(texts.size()), arguments.data()); });
  });
}
