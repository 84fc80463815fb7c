cmake_minimum_required(VERSION 3.25)
project(first LANGUAGES CXX)

# Weir is installed, unless WEIR_GIT names a repository to fetch it from.
if(WEIR_GIT)
  include(FetchContent)
  FetchContent_Declare(weir GIT_REPOSITORY ${WEIR_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(weir)
elseif(NOT TARGET weir::sim)
  find_package(weir REQUIRED)
endif()
find_package(GTest REQUIRED)

add_executable(first_test first_test.cpp)
target_link_libraries(first_test PRIVATE weir::sim GTest::gtest_main)

# Two builds of one service, of which the newer has a field more in its messages.
add_executable(echo-old echo.cpp)
add_executable(echo-new echo.cpp)
target_compile_definitions(echo-new PRIVATE WITH_LANGUAGE)
target_link_libraries(echo-old PRIVATE weir::client)
target_link_libraries(echo-new PRIVATE weir::client)

add_executable(first-server server.cpp)
target_link_libraries(first-server PRIVATE weir::server)
