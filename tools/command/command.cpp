#include "command.hpp"

#include <holdfast/holdfast.hpp>

#include <getopt.h>

#include <algorithm>
#include <charconv>
#include <iostream>
#include <regex>

#include "progress.hpp"
#include "values.hpp"

namespace holdfast::command {
namespace {

constexpr const char* usage = R"(Usage: holdfast COMMAND FILE [OPTION...]
Looks at or runs a graph that Graph::save wrote.

These need no GPU, and run none of the file's code:
  explain    why each edge exists, what the optimiser does, and what memory it needs
  check      the races, overruns and other mistakes that can be proved
  draw       the graph for Graphviz: holdfast draw FILE | dot -Tsvg >graph.svg

These run the file's code on your GPU, so trust the file as you would a program:
  run        launches it
  profile    launches it, and then once more with a timer around each node

Options for run and profile:
  --set NAME=VALUE   gives a param a value
  --load NAME=FILE   fills a buffer, or binds a port, with a file's raw bytes
  --print NAME       prints a buffer at the end
  --times N          launches N times
  --check-bounds     tests each access as the kernels run
  --no-optimize      leaves the nodes as written; also for explain

  --help, --version

The exit status is 1 if a mistake is found, and 2 for any other failure.
)";

enum Status : std::uint8_t { success, found_mistake, failure };

struct Request {
  std::string verb{};
  std::string path{};
  InstantiateOptions options{};
  std::vector<std::pair<std::string, std::string>> params{}, loads{};
  std::vector<std::string> printed{};
  std::size_t times = 1;
  bool has_run_option = false;
};

[[noreturn]] void misuse(const std::string& what) { throw Error(what + "; see holdfast --help"); }

std::pair<std::string, std::string> assignment_in(const std::string& text) {
  const std::size_t sign = text.find('=');
  if (sign == std::string::npos) misuse('"' + text + "\" is not of the form NAME=VALUE");
  return {text.substr(0, sign), text.substr(sign + 1)};
}

std::size_t count_in(std::string_view text) {
  std::size_t count = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc{} || rest != text.data() + text.size())
    misuse('"' + std::string(text) + "\" is not a count");
  return count;
}

Request parse(int count, char** arguments) {
  constexpr option options[] = {{"set", required_argument, nullptr, 's'},
                                {"load", required_argument, nullptr, 'l'},
                                {"print", required_argument, nullptr, 'p'},
                                {"times", required_argument, nullptr, 't'},
                                {"check-bounds", no_argument, nullptr, 'b'},
                                {"no-optimize", no_argument, nullptr, 'n'},
                                {"help", no_argument, nullptr, 'h'},
                                {"version", no_argument, nullptr, 'v'},
                                {}};
  Request request;
  optind = 0;
  for (int key = 0; (key = getopt_long(count, arguments, ":h", options, nullptr)) != -1;) {
    if (key == 'h' || key == 'v') return {key == 'h' ? "help" : "version"};
    if (key == '?' || key == ':')
      misuse(arguments[optind - 1] +
             std::string(key == '?' ? " is not an option" : " needs a value"));
    if (key == 's') request.params.push_back(assignment_in(optarg));
    if (key == 'l') request.loads.push_back(assignment_in(optarg));
    if (key == 'p') request.printed.emplace_back(optarg);
    if (key == 't') request.times = count_in(optarg);
    if (key == 'b') request.options.check_bounds = true;
    if (key == 'n') request.options.optimize = false;
    request.has_run_option = request.has_run_option || (key != 'b' && key != 'n');
  }
  if (optind == count) misuse("a command is missing");
  request.verb = arguments[optind];
  const bool runs = request.verb == "run" || request.verb == "profile";
  if (!runs && request.verb != "explain" && request.verb != "check" && request.verb != "draw")
    misuse('"' + request.verb + "\" is not a command");
  if (count - optind != 2) misuse(request.verb + " takes one file");
  if (request.has_run_option && !runs)
    misuse("--set, --load, --print and --times are for run and profile");
  request.path = arguments[optind + 1];
  return request;
}

Status check(const Graph& graph) {
  const std::vector<Finding> findings = showing("checking", [&] { return graph.check(); });
  for (const Finding& finding : findings) std::cout << finding.message << '\n';
  if (!findings.empty()) return found_mistake;
  std::cout << "No mistake was found. holdfast explain lists what was not checked in full.\n";
  return success;
}

void launch(const Graph& graph, const Request& request) {
  GraphExec exec = showing("instantiating", [&] { return graph.instantiate(request.options); });
  for (const auto& [name, text] : request.params) set_param(exec, name, text);
  for (const auto& [name, path] : request.loads) load_buffer(exec, name, path);
  showing("running", [&] {
    for (std::size_t i = 0; i < request.times; ++i) exec.run();
  });
  if (request.verb == "profile")
    std::cout << showing("profiling", [&] { return exec.profile(); }).table();
  for (const std::string& name : request.printed) print_buffer(exec, name);
}

Status carry_out(const Request& request) {
  if (request.verb == "help") return std::cout << usage, success;
  if (request.verb == "version") {
    std::cout << "holdfast " << HOLDFAST_VERSION_MAJOR << '.' << HOLDFAST_VERSION_MINOR << '.'
              << HOLDFAST_VERSION_PATCH << '\n';
    return success;
  }
  const Graph graph = showing("opening", [&] { return Graph::open(request.path); });
  if (request.verb == "check") return check(graph);
  if (request.verb == "explain") {
    std::cout << showing("optimising", [&] { return graph.explain(request.options); });
  } else if (request.verb == "draw") {
    std::cout << showing("drawing", [&] { return graph.to_dot(); });
  } else {
    launch(graph, request);
  }
  return success;
}

/// The lines of this program are of no use to its user.
void complain(const char* message) {
  std::cerr << "holdfast: "
            << std::regex_replace(message, std::regex(R"(^(command|values)\.cpp:\d+: )"), "")
            << '\n';
}

}  // namespace

int run(int count, char** arguments) try {
  const Status status = carry_out(parse(count, arguments));
  if (!std::cout.flush()) throw Error("cannot write the output");
  return status;
} catch (const AccessError& error) {
  complain(error.what());
  return found_mistake;
} catch (const std::exception& error) {
  complain(error.what());
  return failure;
}

}  // namespace holdfast::command
