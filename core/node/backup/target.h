#pragma once

#include <functional>
#include <set>
#include <string>

#include "core/storage/volume.h"

namespace weir::backup {

/// A directory that is filled from empty. After a failure it is emptied again, so that nothing
/// there can pass for a result and another try can use it.
class Target {
 public:
  /// `failed` is called at most once.
  Target(Disk& disk, std::function<void(const Error&)> failed);

  /// Fails unless the directory is empty.
  void claim(Callback done);
  /// Durably removes every other file.
  void keep_only(std::set<std::string> names, Callback done);
  /// Its `fail` gives up.
  [[nodiscard]] storage::Volume& volume() { return volume_; }

 private:
  void give_up(const Error& why);

  std::function<void(const Error&)> failed_;
  bool claimed_ = false;
  Error cause_;
  storage::Volume volume_;
  /// The other one stops at a failure.
  storage::Volume cleaner_;
};

}  // namespace weir::backup
