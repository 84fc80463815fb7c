// A server with what the stock server has not: two versions of one program, and a slow one.

#include <thread>

#include "tests/programs/reducers.h"
#include "weir/serve.h"

namespace {

struct Dawdle {
  std::string key;
  std::chrono::milliseconds millis{};
  WEIR_FIELDS(key, millis)
};

struct Sluggish {
  static constexpr auto name = "sluggish";
  static constexpr int version = 1;
  static constexpr weir::Scope scope = weir::Scope::key;
  static std::string_view key(const Dawdle& dawdle) { return dawdle.key; }
  static int initial() { return 0; }
  static weir::Result<int> apply(int calls, const Dawdle& dawdle) {
    std::this_thread::sleep_for(dawdle.millis);
    return calls + 1;
  }
  static int query(int calls, const Dawdle& /*asked*/) { return calls; }
};

}  // namespace

int main(int argc, char** argv) {
  return weir::serve(argc, argv,
                     {weir::program<weir::test::CounterV1>(),
                      weir::program<weir::test::CounterV2>(), weir::program<Sluggish>()});
}
