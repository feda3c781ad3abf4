# Written by `tmpc export`, which replaces this file, core/, native/ and device.plan.
# It replaces client.plan too, with which `tmpc-launch run --plan` goes through the service.
#
#   cmake -S . -B build && cmake --build build && cmake --install build --prefix DIR
#
# For a phone, add to the first command:
#   -DCMAKE_TOOLCHAIN_FILE=$ANDROID_NDK/build/cmake/android.toolchain.cmake
#   -DANDROID_ABI=arm64-v8a -DANDROID_PLATFORM=android-28
#
# In a project of your own, add_subdirectory() this folder and link tmpc::session, or
# tmpc::controller for the decisions alone. The code is under the Apache License 2.0.
cmake_minimum_required(VERSION 3.16)
project(tmpc LANGUAGES C)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(ANDROID_PLATFORM_LEVEL AND ANDROID_PLATFORM_LEVEL LESS 28)
  message(FATAL_ERROR "tmpc needs posix_spawn: pass -DANDROID_PLATFORM=android-28 or later")
endif()

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Fused or fast arithmetic would change decisions, and NaN stands for a missing reading.
add_compile_options(-Wall -Wextra -fno-fast-math -ffp-contract=off -fno-math-errno)

file(GLOB controller_sources CONFIGURE_DEPENDS core/*.c)
add_library(tmpc_controller STATIC ${controller_sources})
add_library(tmpc::controller ALIAS tmpc_controller)
target_include_directories(tmpc_controller PUBLIC core)
target_compile_options(tmpc_controller PRIVATE -O2)
target_link_libraries(tmpc_controller PUBLIC m)

if(NOT CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
  message(STATUS "tmpc: sessions need Linux or Android, so only the controller is built")
  return()
endif()
find_package(Threads REQUIRED)
# Phones may have 16 kB pages and Arm servers 64 kB, but older NDKs align for 4 kB.
add_link_options(LINKER:-z,max-page-size=65536)

file(GLOB session_sources CONFIGURE_DEPENDS native/*.c native/hardware/*.c)
add_library(tmpc_session STATIC ${session_sources})
add_library(tmpc::session ALIAS tmpc_session)
target_include_directories(tmpc_session PUBLIC native)
target_link_libraries(tmpc_session PUBLIC tmpc_controller Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB hook_sources CONFIGURE_DEPENDS native/shims/hooks/*.c)
add_library(tmpc_hooks SHARED ${hook_sources})
target_link_libraries(tmpc_hooks PRIVATE tmpc_session)

# In a folder of its own, since it hides the vendor's libOpenCL.so from whatever searches there.
file(GLOB proxy_sources CONFIGURE_DEPENDS native/shims/proxy/*.c)
add_library(tmpc_proxy MODULE ${proxy_sources})
set_target_properties(tmpc_proxy PROPERTIES OUTPUT_NAME OpenCL LIBRARY_OUTPUT_DIRECTORY proxy)
# Android finds a needed library, and the versions of its symbols, by this name.
target_link_options(tmpc_proxy PRIVATE LINKER:-soname,libOpenCL.so)
target_link_libraries(tmpc_proxy PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB launcher_sources CONFIGURE_DEPENDS native/launcher/*.c native/service/*.c)
add_executable(tmpc-launch ${launcher_sources})
target_link_libraries(tmpc-launch PRIVATE tmpc_session)

configure_file(device.plan device.plan COPYONLY)
configure_file(client.plan client.plan COPYONLY)

# `cmake --build build --target tmpc-magisk` packs the service as build/tmpc-magisk.zip.
add_custom_target(tmpc-magisk
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/native/magisk module
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:tmpc-launch> device.plan module
  COMMAND ${CMAKE_COMMAND} -E chdir module ${CMAKE_COMMAND} -E tar cf ../tmpc-magisk.zip
    --format=zip module.prop customize.sh service.sh uninstall.sh sepolicy.rule settings.toml
    tmpc-launch device.plan
  VERBATIM)

# The launcher looks for the rest beside itself.
install(TARGETS tmpc-launch tmpc_hooks DESTINATION .)
install(TARGETS tmpc_proxy DESTINATION proxy)
install(FILES device.plan client.plan DESTINATION .)
