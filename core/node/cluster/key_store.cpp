#include "core/node/cluster/key_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "core/base/assert.h"

namespace weir::node {

KeyStore::KeyStore(Environment environment, const NodeConfig& config, trace::Tracer tracer,
                   std::function<void(const Error&)> removed)
    : environment_(environment), config_(config), tracer_(tracer), removed_(std::move(removed)) {}

void KeyStore::load(storage::Volume& volume, const Callback& done) {
  // The last process may have renamed a file and died. The key must still be there after a power
  // cut.
  volume.sync_directory([this, &volume, done] {
    volume.list([this, &volume, done](const std::vector<FileInfo>& files) {
      const auto contents = std::make_shared<std::array<Result<Bytes>, 2>>();
      const Callback one_read = after_calls(kKeyFiles.size(), [this, contents, done] {
        open(*contents);
        done();
      });
      for (std::size_t i = 0; i < kKeyFiles.size(); ++i) {
        const auto file = std::ranges::find(files, kKeyFiles.at(i), &FileInfo::name);
        const auto take = [contents, i, one_read](Result<Bytes> bytes) {
          contents->at(i) = std::move(bytes);
          one_read();
        };
        file == files.end() ? take(fail(ErrorCode::not_found, "it is missing"))
                            : volume.read(file->name, 0, file->size, take);
      }
    });
  });
}

void KeyStore::open(const std::array<Result<Bytes>, 2>& contents) {
  std::optional<KeyFile> newest;
  for (std::size_t i = 0; i < kKeyFiles.size(); ++i) {
    Result<KeyFile> file = contents.at(i).and_then([i](const Bytes& bytes) {
      return storage::unseal<KeyFile>(kKeyFiles.at(i), kKeyFormat, bytes);
    });
    if (file && file->secret.size() == kSecretBytes) {
      if (!newest || file->list.version > newest->list.version) newest = std::move(*file);
    } else if (!file && file.error().code != ErrorCode::not_found) {
      tracer_.notice(trace::Level::warning,
                     fmt::format("{}; it will be written again", file.error().message));
    }
  }
  outdated_ = !newest || !contents[0] || !contents[1] || contents[0]->view() != contents[1]->view();
  if (!newest) newest = KeyFile{random_bytes(environment_.random, kSecretBytes), {}};
  secret_ = std::move(newest->secret);
  const auto changed = [this] {
    outdated_ = true;
    if (volume_ != nullptr && !storing_) store([] {});
  };
  gate_.emplace(environment_, config_, secret_, std::move(newest->list),
                Gate::Events{changed, removed_});
}

void KeyStore::keep(storage::Volume& volume, Callback done) {
  lifetime_.renew();
  volume_ = &volume;
  // The volume before this one may have stopped in the middle of a write.
  outdated_ || storing_ ? store(std::move(done)) : done();
}

void KeyStore::store(Callback done) {
  // Nothing is written until the directory is known to be this node's.
  WEIR_ASSERT(volume_ != nullptr && gate_.has_value());
  outdated_ = false;
  storing_ = true;
  const Callback one_stored = after_calls(kKeyFiles.size(), [this, done = std::move(done)] {
    storing_ = false;
    if (outdated_) store([] {});
    done();
  });
  const Bytes sealed = storage::seal(kKeyFormat, KeyFile{secret_, gate_->list()});
  for (const char* name : kKeyFiles) {
    volume_->remove(storage::draft_name(name));
    volume_->replace(name, sealed, lifetime_.watch(), one_stored);
  }
}

}  // namespace weir::node
