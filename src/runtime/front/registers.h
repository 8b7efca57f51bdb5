// The exported functions take whole registers, a0, a1, ..., whatever an MPI's header says. So they pass a
// call on to any MPI, however wide its handles are. Every MPI argument is an integer or a pointer.
#pragma once

#include <cstdint>

namespace carpool::runtime {

using Register = std::uintptr_t;

}  // namespace carpool::runtime

// clang-format off
#define CARPOOL_EACH_0(F, x)
#define CARPOOL_EACH_1(F, x) F(x, 0)
#define CARPOOL_EACH_2(F, x) CARPOOL_EACH_1(F, x), F(x, 1)
#define CARPOOL_EACH_3(F, x) CARPOOL_EACH_2(F, x), F(x, 2)
#define CARPOOL_EACH_4(F, x) CARPOOL_EACH_3(F, x), F(x, 3)
#define CARPOOL_EACH_5(F, x) CARPOOL_EACH_4(F, x), F(x, 4)
#define CARPOOL_EACH_6(F, x) CARPOOL_EACH_5(F, x), F(x, 5)
#define CARPOOL_EACH_7(F, x) CARPOOL_EACH_6(F, x), F(x, 6)
#define CARPOOL_EACH_8(F, x) CARPOOL_EACH_7(F, x), F(x, 7)
#define CARPOOL_EACH_9(F, x) CARPOOL_EACH_8(F, x), F(x, 8)
#define CARPOOL_EACH_10(F, x) CARPOOL_EACH_9(F, x), F(x, 9)
#define CARPOOL_EACH_11(F, x) CARPOOL_EACH_10(F, x), F(x, 10)
#define CARPOOL_EACH_12(F, x) CARPOOL_EACH_11(F, x), F(x, 11)
#define CARPOOL_EACH_13(F, x) CARPOOL_EACH_12(F, x), F(x, 12)
// clang-format on

#define CARPOOL_PARAMETER(type, index) type a##index
#define CARPOOL_PARAMETERS(arity) CARPOOL_EACH_##arity(CARPOOL_PARAMETER, Register)
#define CARPOOL_ARGUMENTS(arity) CARPOOL_EACH_##arity(CARPOOL_PARAMETER, )
