cmake_minimum_required(VERSION 3.18...3.31)
project(complex_tokenization LANGUAGES CXX)

option(CTOK_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cpp)
if(SKBUILD_SABI_COMPONENT) # The stable ABI makes a copy of each non-ASCII string, so only a wheel that asks for it gets it.
  set(stable_abi STABLE_ABI)
endif()
nanobind_add_module(_native ${stable_abi} NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_native PRIVATE native)
target_link_libraries(_native PRIVATE Threads::Threads)
# Without fused multiply-adds, every processor trains the same scores. Microsoft's compiler makes none unless asked.
if(MSVC)
  target_compile_definitions(_native PRIVATE NOMINMAX)
  target_compile_options(_native PRIVATE /utf-8 $<$<CXX_COMPILER_ID:Clang>:/clang:-ffp-contract=off>)
else()
  target_compile_options(_native PRIVATE -ffp-contract=off -Wall -Wextra -Wshadow $<$<BOOL:${CTOK_WARNINGS_AS_ERRORS}>:-Werror>)
endif()

install(TARGETS _native LIBRARY DESTINATION complex_tokenization/base)
