// Makes the Nth CUDA call fail, for each N.
#include "cuda/call.hpp"
#include "support/gpu.hpp"

using test::kernel;

namespace {

/// Uses each kind of node. A launch leaves `(input + step) * 2 + port` in `result`.
struct Subject {
  Subject() {
    hf::GraphBuilder g;
    input = g.upload({1});
    port = g.device_buffer({100, 0});
    step = g.param(10);
    const auto work = g.device_buffer<int>(1 << 17);
    const auto first = work.slice(0, 1);
    g.fill(work, step);
    g.transform(first, "[](int a, int b) { return a + b; }", first, input);
    g.repeat(1, [&](hf::GraphBuilder& body) {
      body.transform(first, "[](int a) { return 2 * a; }", first);
    });
    g.capture([](cudaStream_t s, int* to,
                 const int* from) { return cudaMemcpyAsync(to, from, 4, cudaMemcpyDefault, s); },
              work.slice(1, 1), port);
    g.copy_2d(work.slice(2, 3), port, {.width = 1, .height = 2, .to_pitch = 2});
    g.kernel(kernel("assign"), {}, work.slice(3, 1), work.slice(1, 1), 1);
    g.kernel(kernel("add"), {}, work, 0, 1);
    result = g.host_buffer<int>(1);
    g.host(
        [token = closure.token()](std::span<const int> all, std::span<int> out, int /*step*/) {
          out[0] = all[2] == all[3] ? all[0] + all[3] : -1;
        },
        g.download(work.slice(0, 4)), result, step);
    graph = g.build();
  }

  test::Lifetime closure;
  hf::Graph graph;
  hf::DeviceBuffer<int> input, port;
  hf::HostBuffer<int> result;
  hf::Param<int> step;
};

/// A call that fails must say so with a `CudaError`, and work the next time.
template <class Call>
void persist(const Call& call, std::size_t& errors) {
  try {
    call();
  } catch (const hf::CudaError& error) {
    CHECK(error.code() == cudaErrorUnknown);
    CHECK(test::contains(error.what(), "fault_injection_gpu_test.cpp:"));
    ++errors;
    call();
  }
}

}  // namespace

GPU_TEST("whichever call fails, the result is right, the exec is usable and nothing leaks") {
  const hf::Stream first_stream;
  const hf::Stream second_stream;
  for (const auto& options :
       {hf::InstantiateOptions{}, {.optimize = false}, {.poll_host_nodes = true}}) {
    std::size_t errors = 0;
    std::size_t n = 1;
    for (bool failed = true; failed; ++n) {
      CAPTURE(n);
      hf::drain();
      const long handles = hf::detail::cuda::Counted::alive();
      test::Lifetime bound;
      Subject subject;
      {
        const auto memory = hf::DeviceMemory<int>::copy_of({1000, 0});
        hf::GraphExec exec;
        Ints results;
        hf::detail::cuda::fail_call_number(n);
        persist([&] { exec = subject.graph.instantiate(options); }, errors);
        persist([&] { exec.launch(first_stream); }, errors);
        persist([&] { results.push_back(exec.read(subject.result)[0]); }, errors);
        persist([&] { exec.launch(first_stream); }, errors);
        persist([&] { exec.set(subject.step, 20); }, errors);
        persist([&] { exec.write(subject.input, {2}); }, errors);
        persist([&] { exec.launch(second_stream); }, errors);
        const auto adopted = hf::DeviceMemory<int>::adopt(bound.token(), memory.data(), 2);
        persist([&] { exec.bind(subject.port, adopted); }, errors);
        persist([&] { exec.launch(first_stream); }, errors);
        persist([&] { results.push_back(exec.read(subject.result)[0]); }, errors);
        persist([&] { results.push_back(exec.read(subject.port)[0]); }, errors);
        failed = hf::detail::cuda::fail_call_number(0) == 0;
        CHECK(results == Ints{122, 1044, 1000});
      }
      subject.graph = {};
      hf::drain();
      CHECK(subject.closure.releases() == 1);
      CHECK(bound.releases() == 1);
      CHECK(hf::detail::cuda::Counted::alive() == handles);
    }
    MESSAGE(n, " calls were made to fail; ", errors, " threw, and the rest recovered");
    CHECK(errors > 30);
  }
}

GPU_TEST("whichever call fails, a capture stays valid and closures are freed once") {
  const hf::Stream stream;
  std::size_t errors = 0;
  bool failed = true;
  for (std::size_t n = 1; failed; ++n) {
    CAPTURE(n);
    test::Lifetime owners;
    int made = 0;
    std::atomic<int> calls{0};
    {
      hf::GraphBuilder g;
      g.host([&calls, token = (++made, owners.token())] { ++calls; });
      hf::GraphExec exec = g.instantiate();
      const auto add_all = [&] {
        persist([&] { exec.launch(stream); }, errors);
        persist(
            [&] {
              hf::launch_host_func(stream, [&calls, token = (++made, owners.token())] { ++calls; });
            },
            errors);
        persist([&] { hf::keep_alive(stream, (++made, owners.token())); }, errors);
      };
      hf::detail::cuda::fail_call_number(n);
      add_all();
      const test::RawExec replay(test::capture(stream, add_all));
      failed = hf::detail::cuda::fail_call_number(0) == 0;
      replay.run(stream);
    }
    CHECK(calls == 4);
    CHECK(owners.is_released_soon(made));
  }
  CHECK(errors > 10);
}
