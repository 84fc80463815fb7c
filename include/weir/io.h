#pragma once

/// \file
/// The five interfaces between Weir's core and the world: clock, network, disk, random numbers and
/// tasks. Linux and the simulator each implement them, and applications rarely need them.
///
/// A process has one event loop. Unless a method says otherwise it is called on that loop, and
/// every callback runs on that loop, later, never from inside the call that it was given to. When
/// the process ends, callbacks that have not run are destroyed without running.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/bytes.h"
#include "weir/result.h"
#include "weir/types.h"

namespace weir {

/// Work to run later.
using Callback = std::function<void()>;
/// Receives the result of an asynchronous operation.
template <class T>
using Completion = std::function<void(Result<T>)>;

/// A base for interfaces: destroyed through a pointer, never copied or moved.
class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

/// Names a timer. Never zero.
using TimerId = Number<struct TimerIdTag>;

/// Time and timers.
class Clock : public Interface {
 public:
  /// The monotonic time. May be called from any task.
  virtual MonotonicTime now() = 0;
  /// The wall-clock time. May be called from any task.
  virtual WallTime wall() = 0;
  /// Runs `fire` once, when `now()` has advanced by at least `delay`.
  virtual TimerId after(Duration delay, Callback fire) = 0;
  /// Like `after`, for a heartbeat, a timeout or a retry. While nothing else is going on, the
  /// simulator may let such a timer fire late, which is how it skips idle time.
  virtual TimerId deferrable(Duration delay, Callback fire) {
    return after(delay, std::move(fire));
  }
  /// Cancels a timer, which will not fire after this. Does nothing if it has fired or was
  /// cancelled.
  virtual void cancel(TimerId timer) = 0;
};

/// One end of a connection. Like TCP, it delivers a prefix of what was written, in order, split
/// anywhere. A peer may vanish without a word: only silence shows that.
///
/// Destroying a socket closes it, also from inside its handler, which is then never called again.
/// Bytes still counted by `unsent()` at that moment may be lost.
class Socket : public Interface {
 public:
  /// Receives a socket's events.
  class Handler : public Interface {
   public:
    /// Bytes have arrived. `bytes` is not empty, and is valid during the call only.
    virtual void on_bytes(std::string_view bytes) = 0;
    /// `unsent()` has fallen to zero, after a `write` that left it above zero.
    virtual void on_drained() = 0;
    /// The last call: the peer closed, or the connection broke.
    virtual void on_closed(Error why) = 0;
  };

  /// Begins reading. Called once, before anything else.
  virtual void start(Handler& handler) = 0;
  /// Queues all of `bytes`. The caller bounds the queue by watching `unsent()`.
  virtual void write(Bytes bytes) = 0;
  /// Bytes written that the transport has not yet taken. Stays up while the peer does not read.
  [[nodiscard]] virtual std::size_t unsent() const = 0;
  /// Tells the peer that nothing more will be written. Call it only while `unsent()` is zero.
  virtual void finish_writing() {}
  /// In `on_closed`, after `finish_writing`: whether the peer had read every byte before it closed.
  [[nodiscard]] virtual bool peer_has_read_all() const { return false; }

  /// While paused, `on_bytes` is not called and the peer's writes back up.
  virtual void pause_reading(bool paused) = 0;
  /// The name that the transport has proved for the peer. Plain TCP proves none.
  [[nodiscard]] virtual std::optional<std::string> peer_identity() const = 0;
  /// The peer's HOST:PORT, for people to read. Empty if it is not known.
  [[nodiscard]] virtual std::string peer_address() const { return {}; }
};

/// Accepts connections until it is destroyed.
class Listener : public Interface {
 public:
  /// The HOST:PORT that it listens on, with the chosen port if port 0 was asked for.
  [[nodiscard]] virtual std::string address() const = 0;
};

/// Makes and accepts connections. Addresses are HOST:PORT.
class Network : public Interface {
 public:
  /// Receives each accepted connection.
  using Acceptor = std::function<void(std::unique_ptr<Socket>)>;

  /// Listens on an address. Fails, naming the address and the cause, if it is in use or malformed.
  virtual Result<std::unique_ptr<Listener>> listen(const std::string& address, Acceptor accept) = 0;
  /// Connects to an address. Fails if nothing listens there, which may take minutes if the host is
  /// silent.
  virtual void connect(const std::string& address, Completion<std::unique_ptr<Socket>> done) = 0;
};

/// One file in a `Disk::list`.
struct FileInfo {
  std::string name;
  std::uint64_t size = 0;
};

/// One directory of files, which this process holds alone.
///
/// Operations on one file take effect, and complete, in the order of the calls; `rename` counts as
/// an operation on its source. Operations on different files run in any order.
///
/// A power cut keeps a file's bytes and size as of its last `sync`, and the set of names as of the
/// last `sync_directory`. Of later changes it keeps any subset, in whole 512-byte sectors and whole
/// creations, renames and removals.
class Disk : public Interface {
 public:
  /// Any other name fails as `invalid_argument`.
  [[nodiscard]] static constexpr bool is_file_name(std::string_view name) {
    return !name.empty() && name != "." && name != ".." &&
           name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
  }

  /// Writes at `offset`, and creates the file if it is missing. A gap before `offset` reads as
  /// zeros.
  virtual void write(const std::string& name, std::uint64_t offset, Bytes bytes,
                     Completion<void> done) = 0;
  /// Reads `size` bytes, or fewer only at the end of the file. A missing file is `not_found`, and
  /// bytes that the medium cannot give back are `corrupt`.
  virtual void read(const std::string& name, std::uint64_t offset, std::size_t size,
                    Completion<Bytes> done) = 0;
  /// Makes the file's earlier writes and its size durable, but not its name.
  /// After a failure the unsynced bytes are unknown: they may read back and yet never reach the
  /// disk, and a later success proves nothing about them unless they were written again.
  virtual void sync(const std::string& name, Completion<void> done) = 0;
  /// Sets the size of an existing file.
  virtual void truncate(const std::string& name, std::uint64_t size, Completion<void> done) = 0;
  /// Atomically replaces `to`, on which nothing may be in flight or begin until `done`.
  virtual void rename(const std::string& from, const std::string& to, Completion<void> done) = 0;
  /// Deletes a file. Succeeds if the file is missing.
  virtual void remove(const std::string& name, Completion<void> done) = 0;
  /// Makes durable every creation, rename and removal that completed before this call.
  virtual void sync_directory(Completion<void> done) = 0;
  /// Everything in the directory, sorted by name.
  virtual void list(Completion<std::vector<FileInfo>> done) = 0;
  /// Bytes that can still be written.
  virtual void free_space(Completion<std::uint64_t> done) = 0;
};

/// A source of random numbers.
class Random : public Interface {
 public:
  /// 64 uniform bits. Each process, and each restart of one, gets different bits. Keys are made
  /// from them, so outside a simulation they must be unpredictable.
  virtual std::uint64_t next() = 0;
};

/// Wakes one task. May be used from anywhere, also after the task has ended.
class Waker : public Interface {
 public:
  /// Ends the task's `block()`, or its next one if it is not blocked now.
  virtual void wake() = 0;
};

/// Starts and blocks tasks. A task is code that may block: a thread, or a fiber in the simulator.
/// The event loop is not a task and never blocks.
class Tasks : public Interface {
 public:
  /// Runs `body` as a new task. May be called from anywhere.
  virtual void start(Callback body) = 0;
  /// Runs each of `bodies` as a task. They may share one thread, on which the next runs whenever
  /// one blocks, so none may wait for another in any other way.
  virtual void start_together(std::vector<Callback> bodies) {
    for (Callback& body : bodies) start(std::move(body));
  }
  /// The calling task's waker.
  virtual std::shared_ptr<Waker> waker() = 0;
  /// Blocks the calling task until it is woken. May return early, so check again and loop.
  /// Throws, to unwind the task, if its process has been killed. On the loop it is an error.
  virtual void block() = 0;
  /// Runs `work` on the loop. May be called from anywhere; one caller's work keeps its order.
  virtual void post(Callback work) = 0;
};

/// The interfaces that every process has. A node also gets a `Disk`.
struct Environment {
  Clock& clock;
  Network& network;
  Random& random;
  Tasks& tasks;
};

}  // namespace weir
