#pragma once

// The two implementations of weir/io.h behind one face, so that each test runs on both. A test's
// own code stands in for the loop: it runs between turns, on the loop's thread.

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "real/disk.h"
#include "real/loop.h"
#include "real/tls.h"
#include "sim/world/world.h"
#include "tests/process/authority.h"
#include "tests/process/child.h"

namespace weir::test {

using Condition = std::function<bool()>;

class Platform : public Interface {
 public:
  virtual Environment environment() = 0;
  virtual Disk& disk() = 0;
  /// Runs the loop until `done` holds. Throws if it never does.
  virtual void run_until(const Condition& done) = 0;
  /// Ends the process. Nothing may be called afterwards.
  virtual void end() = 0;

  Clock& clock() { return environment().clock; }
  virtual Network& network() { return environment().network; }
  virtual Network& dialler() { return network(); }
  Tasks& tasks() { return environment().tasks; }

  void run_for(Duration span) {
    bool over = false;
    clock().after(span, [&] { over = true; });
    run_until([&] { return over; });
  }

  /// The result of the operation that `begin` starts, which must not complete inside that call.
  template <class T = void>
  Result<T> await(const std::function<void(Completion<T>)>& begin) {
    std::optional<Result<T>> outcome;
    begin([&](Result<T> result) { outcome = std::move(result); });
    EXPECT_FALSE(outcome) << "the completion ran inside the call";
    run_until([&] { return outcome.has_value(); });
    return std::move(*outcome);
  }
};

class Linux : public Platform {
 public:
  Environment environment() override { return loop_->environment(); }
  Disk& disk() override { return *disk_; }

  void run_until(const Condition& done) override {
    const MonotonicTime deadline = clock().now() + kPatience;
    while (!done()) {
      if (clock().now() > deadline) throw std::runtime_error("the condition never held");
      clock().after(std::chrono::microseconds(200), [this] { loop_->stop(); });
      loop_->run();
    }
  }

  void end() override {
    disk_.reset();
    loop_.reset();
  }

  real::Loop& loop() { return *loop_; }
  [[nodiscard]] const Scratch& scratch() const { return scratch_; }

  /// Few, so that the tests make the cache close files.
  static constexpr std::size_t kMaxOpenFiles = 4;

 private:
  Scratch scratch_;
  std::unique_ptr<real::Loop> loop_ = std::make_unique<real::Loop>();
  std::unique_ptr<Disk> disk_ =
      real::open_disk(*loop_, scratch_ / "data", {.max_open_files = kMaxOpenFiles}).value();
};

/// The listener shows a node's certificate, and the dialler none.
class LinuxWithTls final : public Linux {
 public:
  Network& network() override { return *node_; }
  Network& dialler() override { return *client_; }

 private:
  std::unique_ptr<Network> secured(const TlsOptions& files) {
    return real::make_tls_network(environment(), real::Credentials::load(files).value());
  }

  Authority authority_;
  std::unique_ptr<Network> node_ = secured(authority_.files("node-1"));
  std::unique_ptr<Network> client_ = secured({authority_.path("ca.pem")});
};

class Simulated final : public Platform {
 public:
  Environment environment() override { return process_.environment(); }
  Disk& disk() override { return process_.disk(); }

  void run_until(const Condition& done) override {
    if (!world_.run_until(done, kPatience)) throw std::runtime_error("the condition never held");
  }

  void end() override { process_.kill(); }

 private:
  sim::World world_;
  sim::Process& process_ = world_.add_host("host").spawn();
};

using Platforms = ::testing::Types<Linux, Simulated>;
using Networks = ::testing::Types<Linux, LinuxWithTls, Simulated>;

template <class P>
class OnPlatform : public ::testing::Test {
 protected:
  Platform& platform() { return platform_; }

 private:
  P platform_;
};

}  // namespace weir::test
