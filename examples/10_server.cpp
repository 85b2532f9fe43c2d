// A server. Requests of any length go through two execs in turn, so one is filled while the other
// runs. They share their scratch, and an event says when a reply is on the host.
#include <array>
#include <numeric>
#include <random>

#include "course.hpp"

int main() {
  constexpr std::size_t longest = 1U << 16U;
  const hf::Module module = hf::compile(R"(
    __global__ void score(float* out, const float* in, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) out[i] = 2 * in[i] + (i > 0 ? in[i - 1] : 0);
    })");

  // Buffers are sized for the longest request. Windows move just the first n elements.
  hf::GraphBuilder model;
  const auto n = model.param<std::size_t>(0).named("n");
  const auto request = model.upload(model.host_buffer<float>(longest).first(n)).named("request");
  const auto scores = model.scratch<float>(longest).named("scores").first(n);
  model.kernel(module.kernel("score"), hf::cover(n), scores, request, n).priority(-1);
  model.copy(model.host_buffer<float>(longest).named("reply").first(n), scores);
  const auto sums = model.device_buffer<float>(longest).named("sums").first(n);
  model.transform(sums, "[](float sum, float s) { return sum + s; }", sums, scores);
  const hf::Graph graph = model.build();
  course::show(graph);

  struct Worker {
    hf::GraphExec exec;
    hf::Stream stream;
    hf::Event replied;
    hf::HostMemory<float> reply = hf::HostMemory<float>::allocate(longest);
    std::vector<float> pending;  // the request in flight
  };
  const auto served = hf::DeviceMemory<float>::allocate(longest);
  const hf::Arena arena(graph.scratch_bytes());  // also puts their updates of `served` in order
  std::array<Worker, 2> workers;
  for (Worker& worker : workers) {
    hf::GraphBuilder g;
    g.subgraph(graph, {{"reply", worker.reply}, {"sums", served}});
    g.record(worker.replied).reads(worker.reply);  // need not wait for the statistics
    worker.exec = g.instantiate({.scratch = arena});
  }

  std::size_t right = 0;
  const auto answer = [&](Worker& worker) {
    worker.replied.wait();
    const std::vector<float>& in = worker.pending;
    if (in.size() > 1 && worker.reply.data()[in.size() - 1] == 2 * in.back() + in.end()[-2])
      ++right;
  };
  constexpr std::size_t requests = 1000;
  std::minstd_rand random;
  for (std::size_t id = 0; id < requests; ++id) {
    Worker& worker = workers.at(id % workers.size());
    answer(worker);  // its last request, before the reply is overwritten
    worker.pending.resize(2 + random() % (longest - 1));
    std::iota(worker.pending.begin(), worker.pending.end(), static_cast<float>(id));
    worker.exec.set(worker.exec.find<hf::Param<std::size_t>>("n"), worker.pending.size());
    worker.exec.write(worker.exec.find<hf::DeviceBuffer<float>>("request"), worker.pending);
    worker.exec.launch(worker.stream);
  }
  for (Worker& worker : workers) answer(worker);
  for (Worker& worker : workers) worker.exec.wait();
  course::expect(right == requests, "each request got its own reply");
  course::expect(workers[0].exec.read(served.first(1))[0] == requests * (requests - 1),
                 "each was counted once");
}
