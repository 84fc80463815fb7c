// Reducers that must not compile, each under the words that the compiler must say.

#include <unordered_map>

#include "examples/balances/balances.h"

namespace weir::bad {

using example::Adjustment;
using example::BalanceQuery;
using example::Balances;

// Error: a reducer needs: static constexpr auto name
// Error: a reducer needs: static constexpr int version
// Error: a reducer needs: static State initial()
struct Empty {};

// Error: a reducer needs exactly one: static weir::Result<State> apply
struct CannotReject : Balances {
  static std::int64_t apply(std::int64_t, const Adjustment&);
};

// Error: a reducer needs exactly one: static Answer query
struct QueryWrites : Balances {
  static std::int64_t query(std::int64_t& balance, const BalanceQuery&);
};

// Error: a reducer needs: static std::string_view key(const Command&)
struct NumericKey : Balances {
  static int key(const Adjustment&);
};

// Error: per-key scope needs: static std::string_view key(const Query&)
struct KeylessQuery : Balances {
  static constexpr auto scope = Scope::key;
};

// Error: a reducer's scope must be
struct ScopeInWords : Balances {
  static constexpr auto scope = "key";
};

// Error: an unordered container is ordered differently on each replica
struct Unordered : Balances {
  static std::unordered_map<int, int> query(std::int64_t, const BalanceQuery&);
};

// Error: Previous must have the same name and scope, and a lower version
struct SameVersion : Balances {
  using Previous = Balances;
};

// Error: a new state type needs: static State migrate(OldState)
// Error: a new result type needs: static OldOutput downgrade_result(Output)
struct NoMigration : Balances {
  using Previous = Balances;
  static constexpr int version = 2;
  static double initial();
  static Result<double> apply(double, const Adjustment&);
  static std::int64_t query(double, const BalanceQuery&);
};

static_assert(Reducer<Balances>);
static_assert(!Reducer<Empty> && !Reducer<CannotReject> && !Reducer<QueryWrites>);
static_assert(!Reducer<NumericKey> && !Reducer<KeylessQuery> && !Reducer<ScopeInWords>);

#ifdef WEIR_SHOW_ERRORS
const Programs kAll{program<Empty>(),      program<CannotReject>(), program<QueryWrites>(),
                    program<NumericKey>(), program<KeylessQuery>(), program<ScopeInWords>(),
                    program<Unordered>(),  program<SameVersion>(),  program<NoMigration>()};
#endif

}  // namespace weir::bad
