// Which loads may go before a kernel's wait.
#include "code/lifted.hpp"
#include "support/plans.hpp"

namespace kernel = hf::detail::kernel;
using Floats = hf::DeviceBuffer<float>;

namespace {

struct Chain {
  Floats buffer() { return g.device_buffer<float>(1024); }
  hf::Node add(const std::string& body, const Floats& out, const Floats& in,
               const Floats& weights) {
    const hf::Module module = hf::compile(
        "#define I threadIdx.x\n__global__ void k(float* out, const float* __restrict__ in, const "
        "float* __restrict__ w) {" +
        body + "}");
    return g.kernel(module.kernel("k"), {.block = 256}, out, in, weights);
  }

  /// The last kernel's accesses and waits: "ld wait ld st". Empty if it waits first.
  [[nodiscard]] std::string last() const {
    const auto late = test::unfused(g.build()).schedules[0].back().late;
    if (!late) return {};
    std::string text;
    for_each_instruction(*hf::detail::code::lifted(*late, 90),
                         [&](const kernel::Instruction& instruction) {
                           const kernel::Opcode& opcode = instruction.opcode;
                           if (opcode.has("wait")) text += "wait ";
                           if (opcode.may_address_global())
                             text += opcode.writes ? "st " : opcode.has("nc") ? "ld.nc " : "ld ";
                         });
    return text;
  }

  hf::GraphBuilder g;
  Floats a = buffer();
  Floats b = buffer();
  Floats c = buffer();
  Floats w = buffer();
};

constexpr const char* product = "out[I] = __fmul_rn(in[I], w[I]);";

std::string after_one(const char* body) {
  Chain chain;
  chain.add(product, chain.b, chain.a, chain.w);
  chain.add(body, chain.c, chain.b, chain.w);
  return chain.last();
}

}  // namespace

TEST_CASE("weights load before the wait, and every way out waits") {
  CHECK(after_one(product) == "ld wait ld st ");
  CHECK(after_one("if (I > 99) return; out[I] = __fmul_rn(in[I], w[I]);") == "ld wait ld st wait ");
  CHECK(after_one("out[I] = __fmul_rn(w[int(in[I])], w[I]);") == "ld wait ld ld.nc st ");
}

TEST_CASE(
    "a load that depends on a kernel in flight, by address or by guard, stays behind the wait") {
  CHECK(after_one("out[I] = w[int(in[I])];").empty());
  CHECK(after_one("if (in[I] > 0) out[I] = w[I + 5000];").empty());
}

TEST_CASE("nothing loads early that any kernel in flight may write") {
  for (const int between : {0, 1, 5}) {
    Chain chain;
    chain.add(product, chain.w, chain.a, chain.a);
    chain.add(product, chain.b, chain.w, chain.a);
    for (int i = 0; i < between; ++i) chain.add("out[I] += 1;", chain.b, chain.a, chain.a);
    chain.add(product, chain.c, chain.b, chain.w);
    CHECK(chain.last().empty());
  }
  for (const char* sly : {"out[I] = const_cast<float*>(w)[I] = 1;",
                          "out[I] = 1; atomicAdd(const_cast<float*>(w) + clock() % 9, 1);"}) {
    Chain chain;
    chain.add(sly, chain.b, chain.a, chain.w);
    chain.add(product, chain.c, chain.b, chain.w);
    CHECK(chain.last().empty());
  }
}

TEST_CASE("what was written before a kernel that waits and does not release has settled") {
  Chain chain;
  chain.add("float x = in[I]; while (x > 1) x = sqrtf(x); out[I] = x;", chain.w, chain.a, chain.a);
  chain.add(product, chain.b, chain.w, chain.a);
  chain.add(product, chain.c, chain.b, chain.w);
  CHECK(
      chain.last().empty());  // the second was launched as the first ended, and has not waited yet

  chain.add("float x = in[I]; while (x > 1) x = sqrtf(x); out[I] = x;", chain.b, chain.c, chain.c);
  chain.add(product, chain.c, chain.b, chain.b);
  chain.add(product, chain.b, chain.c, chain.w);
  CHECK_FALSE(chain.last().empty());
}

TEST_CASE("nothing loads early beside a kernel whose stores cannot be traced") {
  Chain chain;
  chain.add("out[I] = 1; (*(float* const*)in)[I] = 2;", chain.b, chain.a, chain.a);
  chain.add(product, chain.c, chain.b, chain.w);
  CHECK(chain.last().empty());
}

TEST_CASE("an upload in flight holds back only the loads of what it writes") {
  for (const bool is_of_weights : {false, true}) {
    Chain chain;
    chain.g.copy(is_of_weights ? chain.w : chain.a, chain.g.host_buffer<float>(1024));
    chain.add(product, chain.b, chain.a, chain.w);
    chain.add(product, chain.c, chain.b, chain.w);
    CHECK(chain.last().empty() == is_of_weights);
  }
}
