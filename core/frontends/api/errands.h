#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <memory>

#include "core/base/callbacks.h"
#include "weir/client.h"

namespace weir::api {

/// Runs work that takes many steps, and so is written for the blocking `Client`, in a few tasks.
class Errands {
 public:
  /// May throw `Stop`. It may outlive the server, so it holds only data of its own.
  using Work = std::function<void(Client&)>;

  /// `running` counts the tasks of all users.
  Errands(Tasks& tasks, std::shared_ptr<Client> client, std::size_t& running)
      : tasks_(tasks), client_(std::move(client)), all_running_(running) {}

  /// Work that is no longer `wanted` when its turn comes is dropped.
  void run(Work work, std::weak_ptr<void> wanted, Completion<void> done);

 private:
  struct Errand {
    Work work;
    std::weak_ptr<void> wanted;
    Completion<void> done;
  };

  void advance();

  Tasks& tasks_;
  std::shared_ptr<Client> client_;
  std::size_t& all_running_;
  std::deque<Errand> waiting_;
  std::list<Completion<void>> running_;
  Lifetime lifetime_;
};

}  // namespace weir::api
