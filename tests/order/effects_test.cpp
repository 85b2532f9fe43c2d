// Order follows what a kernel's code does, whatever its types and its slices say.

#include "ir/values.hpp"
#include "order/loops.hpp"
#include "support/plans.hpp"

using Builder = hf::GraphBuilder;
using test::are_unordered;
using test::is_before;
using test::refuses;

namespace {

hf::Kernel kernel(const std::string& parameters, const std::string& body) {
  return hf::compile(R"(
    struct Job { int* to; int value; };
    #pragma pack(push, 2)
    struct Packed { short tag; int* to; };
    #pragma pack(pop)
    __device__ __noinline__ void put(const int* p) { *const_cast<int*>(p) = 1; }
    __global__ void k()" +
                     parameters + ") {" + body + "}")
      .kernel("k");
}

struct Job {
  int* to;
  int value;
};
#pragma pack(push, 2)
struct Packed {
  short tag;
  int* to;
};
#pragma pack(pop)

/// Nothing is launched, so any address will do.
hf::DeviceMemory<int> memory() {
  static std::array<int, 64> storage;
  return hf::DeviceMemory<int>::borrow(storage.data(), storage.size());
}

template <class Buffer>
hf::Node add_reader(Builder& g, const Buffer& buffer) {
  return g.copy(g.device_buffer<int>(buffer.size()), buffer);
}

}  // namespace

TEST_CASE("a store through a pointer to const is a write") {
  for (const char* body : {"*const_cast<int*>(p) = 1;", "put(p);", "atomicAdd((int*)p, 1);",
                           "((char*)p)[*p] = 1;", "*(int*)((unsigned long long)p & ~3ULL) = 1;",
                           R"(asm volatile("st.global.u32 [%0], 1;" :: "l"(p));)"}) {
    CAPTURE(body);
    Builder g;
    const auto data = g.device_buffer<int>(4);
    const hf::Node earlier = add_reader(g, data);
    const hf::Node writer = g.kernel(kernel("const int* p", body), {}, data);
    CHECK(is_before(g, earlier, writer));
    CHECK(is_before(g, writer, add_reader(g, data)));
    CHECK(are_unordered(g, writer, add_reader(g, g.device_buffer<int>(4))));
  }
}

TEST_CASE("a declared read of what the code plainly stores to is refused") {
  Builder g;
  const auto data = g.device_buffer<int>(4).named("data");
  const hf::Node harmless =
      g.kernel(kernel("int* p, int* q", "*q = *p;"), {}, data, g.device_buffer<int>(1)).reads(data);
  CHECK(are_unordered(g, harmless, add_reader(g, data)));
  g.kernel(kernel("int* p", "p[1] = 7;"), {}, data).reads(data);
  refuses([&] { return g.build(); }, {"data", "declared with .reads", ".writes"});
}

TEST_CASE("a store through a hidden pointer comes before a read of its target") {
  const auto check = [](const auto& add_writer) {
    Builder g;
    const hf::Node earlier = add_reader(g, memory());
    const hf::Node writer = add_writer(g);
    CHECK(is_before(g, earlier, writer));
    CHECK(is_before(g, writer, add_reader(g, memory())));
  };
  int* const target = memory().data() + 5;
  const auto address = reinterpret_cast<unsigned long long>(target);
  check([&](Builder& g) {
    return g.kernel(kernel("const Job* j", "*j->to = j->value;"), {},
                    g.device_buffer({Job{target, 7}}));
  });
  check([&](Builder& g) {
    return g.kernel(kernel("const unsigned long long* p", "*(int*)*p = 7;"), {},
                    g.device_buffer({address}));
  });
  // An unrelated declaration does not speak for a pointer whose value is known.
  const auto declaring = [&](const char* parameter, const char* body, const auto& value) {
    const auto add = [&](Builder& g) {
      return g.kernel(kernel(std::string("int*, ") + parameter, body), {}, g.device_buffer<int>(1),
                      value);
    };
    check(add);
    check([&](Builder& g) { return add(g).writes(g.device_buffer<int>(1)); });
  };
  declaring("Job j", "*j.to = 7;", Job{target, 0});
  declaring("Packed p", "*p.to = 7;", Packed{0, target});
  declaring("unsigned long long at", "*(int*)at = 7;", address);
}

TEST_CASE("a distance between two addresses does not lead back to their buffer") {
  Builder g;
  const auto target = memory();
  const hf::Node store = g.kernel(kernel("Job job, const char* text, int n",
                                         "for (const char *p = text, *end = text + n; p < end; "
                                         "++p) ((char*)job.to)[end - p - 1] = *p;"),
                                  {}, Job{target.data(), 0}, g.device_buffer<char>(8), 8);
  CHECK(is_before(g, store, add_reader(g, target)));
}

TEST_CASE("a struct or an integer that the code does not use as an address makes no barrier") {
  Builder g;
  const hf::Node other = g.fill(g.device_buffer<int>(1), 1);
  const hf::Node node = g.kernel(kernel("int* p, Job j, long at", "p[at] = j.value;"), {},
                                 g.device_buffer<int>(1), Job{}, 0);
  CHECK(are_unordered(g, other, node));
}

TEST_CASE("an access outside its slice is ordered as what it is") {
  Builder g;
  const auto data = g.device_buffer<int>(96);
  const auto part = [&](std::size_t i) { return data.slice(32 * i, 32); };
  const hf::Node first = g.fill(part(0), 1);
  const hf::Node third = g.fill(part(2), 1);
  const hf::Node left =
      g.kernel(kernel("int* out, const int* in", "out[threadIdx.x] = in[int(threadIdx.x) - 1];"),
               {.block = 32}, g.device_buffer<int>(32), part(1));
  const hf::Node right =
      g.kernel(kernel("int* out", "out[threadIdx.x + 32] = 2;"), {.block = 32}, part(1));
  CHECK(is_before(g, first, left));
  CHECK(are_unordered(g, third, left));
  CHECK(is_before(g, third, right));
  CHECK(is_before(g, right, add_reader(g, part(2))));
  CHECK(g.build().check().size() == 2);
}

TEST_CASE("no loop hides an access outside a slice, however long it is") {
  for (const std::size_t n : {1000U, 50'000U, 1U << 24U}) {
    const auto is_ordered = [&](const std::string& body, const hf::Shape& shape) {
      Builder g;
      const auto data = g.device_buffer<int>(2 * n);
      const hf::Node other = g.fill(data.slice(n, n), 1);
      const std::string head = "int t = blockIdx.x * blockDim.x + threadIdx.x, s = 0;";
      return is_before(g, other,
                       g.kernel(kernel("int* o, int* x, int n", head + body), shape,
                                g.device_buffer<int>(n), data.first(n), n));
    };
    const auto check = [&](const std::string& before, const std::string& after,
                           const hf::Shape& shape) {
      CHECK_MESSAGE(is_ordered(before + after, shape), before, n);
      CHECK_MESSAGE(!is_ordered(before + " - 1" + after, shape), before, n);
    };
    check("if (t >= n) return; for (s = x[t]; s > 1;) s /= 3; o[t] = s + x[t + 1", "];",
          hf::cover(n));
    check("for (int i = 0; i < n; ++i) x[i] = s += x[i]; x[n", "] = s;", {});
    check("for (int i = 0; i < n; ++i) o[i] = s += x[i + 1", "];", {});
    check("for (int i = t; i < n; i += gridDim.x * blockDim.x) if (o[i] > 0) o[i] = x[i + 1", "];",
          {.grid = 8, .block = 64});
  }
}

TEST_CASE("a declared read does not hide a store through a derived argument") {
  Builder g;
  const auto data = g.device_buffer<int>(4);
  const hf::Node writer =
      g.kernel(kernel("int* p", "*p = 7;"), {}, hf::derive([](int* p) { return p + 1; }, data))
          .reads(data);
  CHECK(is_before(g, writer, add_reader(g, data)));
}

TEST_CASE("a loop whose body cannot write its flag is refused") {
  const auto build = [](const std::function<void(Builder&, hf::DeviceBuffer<int>)>& add,
                        bool declares = false) {
    Builder g;
    const auto flags = g.device_buffer({1, 1}).named("flags");
    const hf::Node loop = g.while_loop(flags.first(1), [&](Builder& body) { add(body, flags); });
    if (declares) loop.writes(flags);
    return g.build();
  };
  const auto refused = [&](const auto& add) {
    refuses([&] { return build(add); }, {"never writes its flag", "flags"});
    CHECK_NOTHROW(build(add, true));
  };
  refused([](Builder&, const auto&) {});
  refused([](Builder& body, const auto& flags) { body.fill(flags.slice(1, 1), 0); });
  refused([](Builder& body, const auto& flags) {
    body.kernel(kernel("int* p, int* q", "*q = *p;"), {}, flags, body.device_buffer<int>(1));
  });
  CHECK_NOTHROW(build([](Builder& body, const auto& flags) {
    body.kernel(kernel("const int* p", "put(p);"), {}, flags);
  }));
  CHECK_NOTHROW(build([](Builder& body, const auto& flags) {
    body.repeat(2, [&](Builder& inner) { inner.fill(flags, 0); });
  }));
}

TEST_CASE("a loop is refused once the last writer of its flag is turned off") {
  namespace detail = hf::detail;
  Builder g;
  const auto flag = g.device_buffer({1});
  hf::Node writer;
  g.while_loop(flag, [&](Builder& body) { writer = body.fill(flag, 0); });
  const hf::Graph graph = g.build();
  const detail::ir::Recording& recording = *test::written(graph).recording;
  const auto loop = detail::order::loops_with_flags(recording).at(0);
  detail::ir::State state{.disabled = std::vector<bool>(recording.nodes.size())};
  CHECK_NOTHROW(detail::order::refuse_if_endless(recording, loop, &state));
  state.disabled[detail::Internals::inside(writer).index] = true;
  refuses([&] { detail::order::refuse_if_endless(recording, loop, &state); }, {"that is on"});
  state.disabled[loop] = true;
  CHECK_NOTHROW(detail::order::refuse_if_endless(recording, loop, &state));
}
