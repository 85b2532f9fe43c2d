// Forms say what the instructions give for each thread, or nothing.
#include "analysis/affine.hpp"

#include <random>

#include "support/test.hpp"

using namespace hf::detail::analysis;
using namespace hf::detail::kernel;

namespace {

template <class Visit>
void for_each_thread(const Box& box, const Visit& visit) {
  for (Digits thread = box.low; thread[3] <= box.high[3]; ++thread[3]) {
    for (thread[0] = box.low[0]; thread[0] <= box.high[0]; ++thread[0]) visit(thread);
  }
}

}  // namespace

TEST_CASE("an instruction on forms agrees with itself on numbers, and cutting comes to an end") {
  constexpr std::array opcodes{
      "add.s32",     "sub.s64",     "mul.lo.s32",  "mul.wide.s32", "mul.wide.u32", "mul.hi.s32",
      "mul.hi.u32",  "mul.hi.u64",  "mad.lo.s32",  "mad.wide.u16", "div.s32",      "div.u32",
      "rem.s32",     "rem.u64",     "and.b32",     "and.b64",      "or.b32",       "xor.b32",
      "not.b32",     "neg.s32",     "abs.s32",     "shl.b32",      "shl.b64",      "shr.s32",
      "shr.u32",     "shr.u64",     "min.s32",     "max.u32",      "min.u64",      "setp.lt.s32",
      "setp.le.u32", "setp.eq.s32", "setp.ne.s64", "setp.gt.u64",  "setp.ge.s16",  "cvt.s64.s32",
      "cvt.u64.u32", "cvt.u16.u32", "cvt.s32.s8",  "bfe.u32",      "bfe.s32",      "bfi.b32",
      "bfi.b64"};
  constexpr std::array<std::int64_t, 16> numbers{
      0,  1,   -1,  2,   3,     5,          8,          31,
      32, -32, 100, 255, -1000, 0x7FFFFFF0, 0x55555556, -0x7FFFFFFFFFFFFFF0};
  std::mt19937 random(1);  // NOLINT(cert-msc*): the same cases at every run
  std::size_t forms = 0;
  std::size_t wrong = 0;
  for (int trial = 0; trial < 10'000; ++trial) {
    const char* const opcode = opcodes.at(random() % opcodes.size());
    const Arithmetic arithmetic = arithmetic_of(opcode);
    std::vector<Symbolic> inputs;
    while (inputs.size() < inputs_of(arithmetic.verb)) {
      Affine form{numbers.at(random() % numbers.size())};
      if (random() % (1 + 2 * inputs.size()) == 0)
        form.factors = {numbers.at(random() % 16), 0, 0, numbers.at(random() % 16), 0, 0};
      inputs.emplace_back(form);
    }
    for (std::vector open{Box::of({{3, 1, 1}, {8, 1, 1}})}; !open.empty();) {
      const Box box = open.back();
      const Symbolic result = evaluate(arithmetic, inputs, box, Splits::never);
      if (const auto* cut = std::get_if<Cut>(&result)) {
        REQUIRE((box.low.at(cut->digit) < cut->at && cut->at <= box.high.at(cut->digit)));
        open.back().low.at(cut->digit) = cut->at;
        open.emplace_back(box).high.at(cut->digit) = cut->at - 1;
        continue;
      }
      open.pop_back();
      const auto* form = std::get_if<Affine>(&result);
      if (form == nullptr) continue;
      forms += box.volume() > 1 ? 1U : 0U;
      for_each_thread(box, [&](const Digits& thread) {
        std::array<std::uint64_t, 4> values{};
        for (std::size_t i = 0; i < inputs.size(); ++i)
          values.at(i) = static_cast<std::uint64_t>(std::get<Affine>(inputs[i]).at(thread));
        if (evaluate(arithmetic, values) !=
                arithmetic.result.of(static_cast<std::uint64_t>(form->at(thread))) &&
            ++wrong < 10)
          FAIL_CHECK(std::string(opcode), " in trial ", trial);
      });
    }
  }
  CHECK(wrong == 0);
  CHECK(forms > 10'000);
}
