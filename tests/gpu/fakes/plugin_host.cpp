// A fake of TensorRT's side of a plugin: it takes one through its whole life, by C++ virtual calls,
// so that every argument and result crosses the real Python bindings.
//
// The wheels carry no headers. These declarations have only the layout of TensorRT's.
#include <cstdint>
#include <cstring>
#include <deque>

struct Dims { int32_t count; int64_t sides[8]; };
struct Desc { Dims dims; int32_t type, format; float scale; };
struct DynamicDesc { Desc desc; Dims least, most, usual; };
struct Field { const char* name; const void* data; int32_t type, length; };
struct Fields { int32_t count; const Field* fields; };

struct Expression {
    virtual ~Expression() {}
    int64_t value;
};
struct Expressions { int32_t count; const Expression* sides[8]; };
struct Arithmetic {
    virtual ~Arithmetic() {}
    virtual const Expression* constant(int64_t value) {
        made.emplace_back().value = value;
        return &made.back();
    }
    virtual const Expression* operation(int32_t kind, const Expression& a, const Expression& b) {
        const int32_t floor_division = 7;
        return constant(kind == floor_division ? a.value / b.value : -1);
    }
    std::deque<Expression> made;
};
struct ExpressionBuilder {
    virtual ~ExpressionBuilder() {}
    Arithmetic* arithmetic;
};

struct Versioned {
    virtual void language() = 0;
    virtual void information() = 0;
    virtual ~Versioned() {}
};
struct Plugin : Versioned {
    virtual void* capability(int32_t kind) = 0;
    virtual Plugin* clone() = 0;
};
struct Core : Versioned {
    virtual const char* name() = 0;
};
struct Build : Versioned {
    virtual int32_t configure(const DynamicDesc*, int32_t, const DynamicDesc*, int32_t) = 0;
    virtual int32_t output_types(int32_t*, int32_t, const int32_t*, int32_t) = 0;
    virtual int32_t output_shapes(const Expressions*, int32_t, const Expressions*, int32_t,
                                  Expressions*, int32_t, ExpressionBuilder&) = 0;
    virtual bool supports(int32_t position, const DynamicDesc*, int32_t, int32_t) = 0;
    virtual int32_t outputs() = 0;
};
struct Run : Versioned {
    virtual int32_t set_tactic(int32_t) = 0;
    virtual int32_t shape_change(const Desc*, int32_t, const Desc*, int32_t) = 0;
    virtual int32_t enqueue(const Desc*, const Desc*, void**, void**, void*, void*) = 0;
    virtual Plugin* attach(void*) = 0;
    virtual const Fields* fields() = 0;
};
struct Creator : Versioned {
    virtual Plugin* create(const char* name, const Fields*, int32_t phase) = 0;
    virtual const Fields* field_names() = 0;
    virtual const char* name() = 0;
};

enum { CORE, BUILD, RUN };
enum { FLOAT, HALF, INT8 };
#define REQUIRE(condition) if (!(condition)) return #condition

// Returns the step that failed, or null. `tensors` are u, v and z.
extern "C" const char* host_plugin(Creator* creator, int32_t rank, float sparsity, int32_t type,
                                   const int64_t* shape, void** tensors, void* stream) {
    const Fields* declared = creator->field_names();
    REQUIRE(declared && declared->count == 2);
    Field given[2];
    for (int i = 0; i < 2; ++i) {
        const bool is_rank = !std::strcmp(declared->fields[i].name, "rank");
        given[i] = {declared->fields[i].name, is_rank ? (void*)&rank : &sparsity, is_rank ? 5 : 1, 1};
    }
    const Fields attributes{2, given};
    Plugin* parsed = creator->create("pool", &attributes, 0);
    REQUIRE(parsed && !std::strcmp(((Core*)parsed->capability(CORE))->name(), creator->name()));
    const int64_t atoms = shape[1] / rank;
    rank = sparsity = -1;  // The parser's values do not outlive the call.
    Plugin* building = parsed->clone();
    REQUIRE(building);
    delete parsed;

    Build* build = (Build*)building->capability(BUILD);
    int32_t types[] = {type, type}, z_type = -1;
    REQUIRE(build->outputs() == 1 && !build->output_types(&z_type, 1, types, 2) && z_type == FLOAT);
    Arithmetic arithmetic;
    ExpressionBuilder builder;
    builder.arithmetic = &arithmetic;
    Expressions maps[2] = {{4}, {4}}, z_shape{};
    for (int i = 0; i < 4; ++i) maps[0].sides[i] = maps[1].sides[i] = arithmetic.constant(shape[i]);
    REQUIRE(!build->output_shapes(maps, 2, nullptr, 0, &z_shape, 1, builder));
    REQUIRE(z_shape.count == 2 && z_shape.sides[0]->value == shape[0] && z_shape.sides[1]->value == atoms);

    const Desc map{{4, {shape[0], shape[1], shape[2], shape[3]}}, type, 0, -1};
    const Desc descs[] = {map, map, {{2, {shape[0], atoms}}, FLOAT, 0, -1}};
    DynamicDesc offered[] = {{descs[0]}, {descs[1]}, {descs[2]}};
    for (int position = 0; position < 3; ++position) {
        Desc& desc = offered[position].desc;
        desc.type = position == 0 ? INT8 : position == 1 ? !type : HALF;
        REQUIRE(!build->supports(position, offered, 2, 1));
        (desc = descs[position]).format = 1;
        REQUIRE(!build->supports(position, offered, 2, 1));
        desc = descs[position];
        REQUIRE(build->supports(position, offered, 2, 1));
    }
    REQUIRE(!build->configure(offered, 2, offered + 2, 1));

    const Fields* saved = ((Run*)building->capability(RUN))->fields();
    REQUIRE(saved);
    Plugin* loaded = creator->create("pool", saved, 1);
    REQUIRE(loaded);
    delete building;
    Plugin* attached = ((Run*)loaded->capability(RUN))->attach(nullptr);
    REQUIRE(attached);
    Run* run = (Run*)attached->capability(RUN);
    REQUIRE(!run->set_tactic(0) && !run->shape_change(descs, 2, descs + 2, 1));
    REQUIRE(!run->enqueue(descs, descs + 2, tensors, tensors + 2, nullptr, stream));
    delete attached;
    delete loaded;
    return nullptr;
}
