#include "real/disk.h"

#include <condition_variable>
#include <deque>
#include <iterator>
#include <mutex>
#include <span>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/base/callbacks.h"
#include "real/directory.h"

namespace weir::real {
namespace {

// The queues of the operations that concern no one file. No file can have these names.
const char* const kNamesQueue = "/names";
const char* const kSpaceQueue = "/space";

struct Operation {
  enum class Kind : std::uint8_t { write, sync, other };

  Kind kind = Kind::other;
  /// A write's arguments are kept as data, so that adjoining writes can share a system call.
  std::uint64_t offset = 0;
  Bytes bytes{};
  Completion<void> written{};
  /// Any other operation. It blocks, and returns its completion bound to its result.
  std::function<Callback()> perform{};
};

template <class T>
Callback bound(Completion<T> done, Result<T> result) {
  return
      [done = std::move(done), result = std::move(result)]() mutable { done(std::move(result)); };
}

/// A queue for each file, served by a few threads. The operations that one event issues are handed
/// over together, so a write and its sync cost one wake-up each way.
class PooledDisk final : public Disk {
 public:
  PooledDisk(Loop& loop, std::string path, Descriptor locked, const DiskOptions& options)
      : loop_(loop),
        tasks_(loop.environment().tasks),
        directory_(std::move(path), std::move(locked), options.max_open_files, options.read_only) {
    for (std::size_t i = 0; i < options.threads; ++i) workers_.emplace_back([this] { work(); });
  }

  ~PooledDisk() override {
    *alive_ = false;
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    work_ready_.notify_all();
    workers_.clear();
  }

  void write(const std::string& name, std::uint64_t offset, Bytes bytes,
             Completion<void> done) override {
    stage(name, {Operation::Kind::write, offset, std::move(bytes), std::move(done)});
  }
  void read(const std::string& name, std::uint64_t offset, std::size_t size,
            Completion<Bytes> done) override {
    submit(name, std::move(done), [=, this] { return directory_.read(name, offset, size); });
  }
  void sync(const std::string& name, Completion<void> done) override {
    submit(name, std::move(done), [=, this] { return directory_.sync(name); });
    staged_.back().second.kind = Operation::Kind::sync;
  }
  void truncate(const std::string& name, std::uint64_t size, Completion<void> done) override {
    submit(name, std::move(done), [=, this] { return directory_.truncate(name, size); });
  }
  void rename(const std::string& from, const std::string& to, Completion<void> done) override {
    submit(from, std::move(done), [=, this] { return directory_.rename(from, to); });
  }
  void remove(const std::string& name, Completion<void> done) override {
    submit(name, std::move(done), [=, this] { return directory_.remove(name); });
  }
  void sync_directory(Completion<void> done) override {
    submit(kNamesQueue, std::move(done), [this] { return directory_.sync_names(); });
  }
  void list(Completion<std::vector<FileInfo>> done) override {
    submit(kNamesQueue, std::move(done), [this] { return directory_.list(); });
  }
  void free_space(Completion<std::uint64_t> done) override {
    submit(kSpaceQueue, std::move(done), [this] { return directory_.free_space(); });
  }

 private:
  template <class T>
  void submit(const std::string& queue, Completion<T> done, auto call) {
    stage(queue, {.perform = [call = std::move(call), done = std::move(done)]() mutable {
            return bound<T>(std::exchange(done, nullptr), call());
          }});
  }

  void stage(const std::string& queue, Operation operation) {
    if (staged_.empty()) loop_.defer(lifetime_.guard([this] { hand_over(); }));
    staged_.emplace_back(queue, std::move(operation));
  }

  void hand_over() {
    std::size_t newly_ready = 0;
    {
      const std::lock_guard lock(mutex_);
      for (auto& [name, operation] : staged_) {
        const auto [queue, was_idle] = queues_.try_emplace(name);
        queue->second.push_back(std::move(operation));
        if (!was_idle) continue;
        ready_.push_back(std::move(name));
        ++newly_ready;
      }
    }
    staged_.clear();
    for (; newly_ready > 0; --newly_ready) work_ready_.notify_one();
  }

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      work_ready_.wait(lock, [this] { return closing_ || !ready_.empty(); });
      if (closing_) return;
      std::string name = std::move(ready_.front());
      ready_.pop_front();
      // The emptied queue stays in the table, which keeps the other threads off this file.
      std::vector<Operation> batch = std::exchange(queues_[name], {});
      lock.unlock();
      perform(name, batch);
      batch.clear();
      lock.lock();
      if (queues_[name].empty()) {
        queues_.erase(name);
      } else {
        ready_.push_back(std::move(name));
      }
    }
  }

  void perform(const std::string& name, std::span<Operation> left) {
    std::vector<Callback> completions;
    while (!left.empty()) {
      const Operation::Kind kind = left.front().kind;
      if (kind == Operation::Kind::write) {
        left = left.subspan(write_adjoining(name, left, completions));
      } else {
        completions.push_back(left.front().perform());
        left = left.subspan(1);
      }
      // Acknowledgements wait for a sync, so its completion is never held back.
      if (kind == Operation::Kind::sync || left.empty()) deliver(std::exchange(completions, {}));
    }
  }

  /// Performs the first write and those that continue it, and returns how many they were.
  std::size_t write_adjoining(const std::string& name, std::span<Operation> operations,
                              std::vector<Callback>& completions) {
    const std::uint64_t start = operations.front().offset;
    std::uint64_t end = start;
    std::vector<Bytes> parts;
    for (Operation& operation : operations) {
      if (operation.kind != Operation::Kind::write || operation.offset != end) break;
      end += operation.bytes.size();
      parts.push_back(std::move(operation.bytes));
    }
    const bool synced_next =
        parts.size() < operations.size() && operations[parts.size()].kind == Operation::Kind::sync;
    const Result<void> result = directory_.write(name, start, parts, synced_next);
    for (Operation& operation : operations.first(parts.size())) {
      completions.push_back(bound(std::exchange(operation.written, nullptr), result));
    }
    return parts.size();
  }

  void deliver(std::vector<Callback> completions) {
    tasks_.post([alive = alive_, completions = std::move(completions)] {
      for (const Callback& complete : completions) {
        if (*alive) complete();
      }
    });
  }

  Loop& loop_;
  Tasks& tasks_;
  Directory directory_;

  // Used on the loop only.
  const std::shared_ptr<bool> alive_ = std::make_shared<bool>(true);
  std::vector<std::pair<std::string, Operation>> staged_;
  Lifetime lifetime_;

  std::mutex mutex_;
  std::condition_variable work_ready_;
  /// A file is here while it waits in `ready_` or a thread works on it.
  std::unordered_map<std::string, std::vector<Operation>> queues_;
  std::deque<std::string> ready_;
  bool closing_ = false;

  std::vector<std::jthread> workers_;
};

}  // namespace

Result<std::unique_ptr<Disk>> open_disk(Loop& loop, const std::string& path,
                                        const DiskOptions& options) {
  Result<Descriptor> locked =
      options.read_only ? lock_directory(path)
                        : make_directory(path).and_then([&] { return lock_directory(path); });
  if (!locked) return fail(locked.error());
  return std::make_unique<PooledDisk>(loop, path, std::move(*locked), options);
}

}  // namespace weir::real
