// The state, as the assembly addresses it.

#define STATE(field) (const_stateOffset+(field))(GS)

#define FLAG_DF 0x400
