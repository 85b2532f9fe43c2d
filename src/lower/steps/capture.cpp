// A capture node is recorded into a graph of its own and added as a child, which can be swapped for
// another in an update. What CUDA cannot nest is recorded straight into the main graph.
#include <algorithm>

#include "cuda/priority.hpp"
#include "cuda/versions.hpp"
#include "ir/describe.hpp"
#include "lower/nodes.hpp"

namespace holdfast::detail::lower {
namespace {

/// Calls the user's function on a stream that is capturing. Returns what went wrong, if anything.
std::exception_ptr record(const Writer& out, Id node, const ir::Arguments& arguments,
                          detail::Exchange& exchange) noexcept {
  try {
    const ir::Operation& operation = out.recording().operation(node);
    exchange.common = &out.environment().lasting.common_to_captures;
    ir::call(*std::get<ir::Capture>(operation.kind).closure, arguments.slots.data(), exchange,
             operation.where);
    if (exchange.status == 0) return nullptr;
    throw cuda::Failure(
        core::cat("the captured function returned status ", exchange.status),
        exchange.cuda_status != cudaSuccess ? exchange.cuda_status : cudaErrorUnknown);
  } catch (...) {
    return std::current_exception();
  }
}

std::shared_ptr<const cuda::Graph> capture_alone(const Writer& out, Id node,
                                                 const ir::Arguments& arguments,
                                                 detail::Exchange& exchange) {
  const cuda::ContextPointer& context = out.environment().context;
  const cuda::Stream stream(context);
  cuda::call<cudaStreamBeginCapture>(stream.get(), cudaStreamCaptureModeRelaxed);
  exchange.stream = stream.get();
  const std::exception_ptr error = record(out, node, arguments, exchange);
  cudaGraph_t captured = nullptr;
  const cudaError_t status = cuda::quietly<cudaStreamEndCapture>(stream.get(), &captured);
  auto graph =
      std::make_shared<const cuda::Graph>(context, status == cudaSuccess ? captured : nullptr);
  if (error) std::rethrow_exception(error);
  cuda::check(status, "the captured function broke its capture: cudaStreamEndCapture");
  return graph;
}

void capture_in_place(Writer& out, Id node, const ir::Arguments& arguments) {
  const cuda::Stream stream(out.environment().context, out.priority().value_or(0));
  std::vector<cudaGraphNode_t>& after = out.after();
  cuda::call<cudaStreamBeginCaptureToGraph>(stream.get(), out.graph(), after.data(), nullptr,
                                            after.size(), cudaStreamCaptureModeRelaxed);
  detail::Exchange exchange{.stream = stream.get()};
  const std::exception_ptr error = record(out, node, arguments, exchange);
  out.keep(std::move(exchange.result));
  cudaStreamCaptureStatus state{};
  const cudaGraphNode_t* last = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  std::size_t count = 0;
  const cudaError_t asked = cuda::quietly<cuda::stream_get_capture_info>(
      stream.get(), &state, nullptr, nullptr, &last, &edges, &count);
  if (asked == cudaSuccess && state == cudaStreamCaptureStatusActive)
    after.assign(last, last + count);
  cudaGraph_t same = nullptr;
  const cudaError_t status = cuda::quietly<cudaStreamEndCapture>(stream.get(), &same);
  if (status != cudaSuccess) out.abandon_graph();
  if (error) std::rethrow_exception(error);
  cuda::check(status, "the captured function broke its capture: cudaStreamEndCapture");
  cuda::check(asked, "cudaStreamGetCaptureInfo");
}

/// Equal for equal arguments. A value that cannot be compared as bytes equals only itself.
std::string key_of(const Writer& out, const ir::Operation& operation,
                   const ir::Arguments& arguments) {
  std::string key;
  for (std::size_t i = 0; i < arguments.slots.size(); ++i) {
    const auto& [data, count, owner] = arguments.slots[i];
    const auto* view = std::get_if<ir::View>(&operation.operands[i]);
    const Type& type = out.recording().type_of(operation.operands[i]);
    key += view == nullptr && type.trivial
               ? std::string(static_cast<const char*>(data), type.size)
               : core::cat(reinterpret_cast<std::uintptr_t>(data), ' ', count, ' ');
  }
  // An address can be freed and given out again.
  ir::for_each<ir::View>(operation.operands, [&](const ir::View& view) {
    key += core::cat(out.state().places[view.buffer].allocation, ' ');
  });
  return key;
}

/// Whether an integer among its arguments is 0, or a buffer is empty.
bool has_nothing_to_do(const ir::Recording& recording, const ir::Operation& operation,
                       const ir::Arguments& arguments) {
  for (std::size_t i = 0; i < arguments.slots.size(); ++i) {
    const Type& type = recording.type_of(operation.operands[i]);
    const std::string_view bytes(static_cast<const char*>(arguments.slots[i].data), type.size);
    if (std::holds_alternative<ir::View>(operation.operands[i])
            ? arguments.slots[i].count == 0
            : core::is_integer(type) && bytes.find_first_not_of('\0') == std::string_view::npos)
      return true;
  }
  return false;
}

Captured capture(const Writer& out, Id node, std::shared_ptr<const ir::Arguments> arguments) {
  const ir::Operation& operation = out.recording().operation(node);
  detail::Exchange exchange;
  auto graph = capture_alone(out, node, *arguments, exchange);
  const Survey found = survey(graph->get());
  if (const std::optional<int> priority = out.priority(); priority && found.can_nest())
    cuda::set_priority(graph->get(), *priority);
  // Once it has worked, the function may well have other reasons to do nothing.
  std::set<Id>& worked = out.environment().lasting.ever_captured;
  if (!found.is_empty) worked.insert(node);
  if (!worked.contains(node) && !has_nothing_to_do(out.recording(), operation, *arguments)) {
    core::fail(operation.where, describe_node(out.recording(), node),
               " recorded nothing, so launches would skip it; its function must put its work on "
               "the stream that it is given");
  }
  return {std::move(arguments), found.can_nest() ? std::move(graph) : nullptr, found,
          std::move(exchange)};
}

Captured recall_or_capture(Writer& out, Id node) {
  const ir::Operation& operation = out.recording().operation(node);
  auto arguments = std::make_shared<const ir::Arguments>(
      ir::arguments_for(out.recording(), out.state(), operation.operands));
  const std::size_t most = out.recording().nodes[node].memoized;
  if (most == 0) return capture(out, node, std::move(arguments));

  std::deque<Captured>& known = out.environment().lasting.memoized[node];
  std::string key = key_of(out, operation, *arguments);
  if (const auto found = std::ranges::find(known, key, &Captured::key); found != known.end()) {
    std::rotate(found, found + 1, known.end());
    return known.back();
  }
  known.push_back(capture(out, node, std::move(arguments)));
  known.back().key = std::move(key);
  if (known.size() > most) {
    out.keep(std::make_shared<Captured>(
        std::move(known.front())));  // so that it dies outside the exec's lock
    known.pop_front();
  }
  return known.back();
}

}  // namespace

std::string captures_unfit_for_bodies(const Environment& environment) {
  const ir::Recording& recording = *environment.plan.recording;
  std::string lines;
  for (const auto& [node, captured] : environment.lasting.captures) {
    if (recording.nodes[node].scope == 0 || captured.survey.unfit_for_body.empty() ||
        !ir::is_enabled(recording, environment.state, node)) {
      continue;
    }
    lines += core::cat("\n  ", describe_node(recording, node), " recorded ",
                       captured.survey.unfit_for_body,
                       ", which CUDA does not allow in the body of a branch or loop");
  }
  return lines;
}

void write(Writer& out, Id node, const ir::Capture&) {
  if (!out.is_enabled(node)) return;  // CUDA cannot disable a child graph, so this lowers again
  auto& captures = out.environment().lasting.captures;
  if (!captures.contains(node)) captures.emplace(node, recall_or_capture(out, node));
  const auto& [arguments, graph, found, left, key] = captures.at(node);
  if (left.prologue && (out.in_body() || out.request().purpose == Purpose::frozen)) {
    core::fail(
        out.recording().operation(node).where, describe_node(out.recording(), node), " uses ",
        left.prologue_for, ", which must be advanced before each replay; ",
        out.in_body() ? "move it out of the body" : "launch the exec itself, outside any capture");
  }
  out.note_capture();
  out.keep(arguments);
  if (graph) {
    out.keep(left.result);
    out.keep(graph);  // with the user objects that a library may have hung on it
    return out.node<cudaGraphAddChildGraphNode, cudaGraphExecChildGraphNodeSetParams>(
        cudaGraphNodeTypeGraph, graph->get(), found.signature);
  }
  if (out.in_body() || out.request().purpose == Purpose::frozen) {
    core::fail(out.recording().operation(node).where, describe_node(out.recording(), node),
               " allocates memory or has a conditional node, so CUDA cannot clone it, nest it or "
               "put it in a body; for cuBLAS, call cublasSetWorkspace after cublasSetStream");
  }
  if (!out.is_adding()) return out.refuse_update();
  if (found.has_conditional) out.note_conditional();
  capture_in_place(out, node, *arguments);
  // A last node of our own shows a later update that this step is not empty.
  out.node(
      cudaGraphNodeTypeEmpty, 0, [](auto... place) { cuda::call<cudaGraphAddEmptyNode>(place...); },
      [](auto...) { return cudaSuccess; });
}

}  // namespace holdfast::detail::lower
