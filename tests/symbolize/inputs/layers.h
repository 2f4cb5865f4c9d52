int launch(int size);

static inline __attribute__((always_inline)) int attend(int size)
{
    return launch(size * 2) + 1; // attend
}

namespace model
{
template <typename Value> struct Block {
    __attribute__((always_inline)) int forward(int size) const
    {
        return attend(size + sizeof(Value)) + 1; // forward
    }
};
} // namespace model
