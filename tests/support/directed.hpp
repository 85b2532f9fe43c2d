// Kernels with launch directives. Each thread adds 1 to its own int.
#pragma once

#include "support/test.hpp"

namespace test {

inline hf::Kernel directed(const std::string& directives) {
  return hf::load(
             ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry mark(.param .u64 "
             "marks)\n" +
             directives + R"( {
      .reg .b32 %r<5>;
      .reg .b64 %at;
      ld.param.u64 %at, [marks];
      cvta.to.global.u64 %at, %at;
      mov.u32 %r0, %ctaid.x;
      mov.u32 %r1, %ntid.x;
      mov.u32 %r2, %tid.x;
      mad.lo.u32 %r3, %r0, %r1, %r2;
      mad.wide.u32 %at, %r3, 4, %at;
      ld.global.u32 %r4, [%at];
      add.u32 %r4, %r4, 1;
      st.global.u32 [%at], %r4;
      ret;
    })")
      .kernel<int*>("mark");
}

inline constexpr const char* in_pairs_of_blocks = R"(
  __block_size__((64, 1, 1), (2, 1, 1)) __global__ void mark(int* marks) {
    ++marks[blockIdx.x * blockDim.x + threadIdx.x];
  })";

}  // namespace test
