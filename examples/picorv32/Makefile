# `make` compiles the firmware and boots it. `make IMAGE=firmware/prebuilt.hex` needs no cross compiler.
# CC=clang and OBJCOPY=llvm-objcopy work too.

CC := riscv64-unknown-elf-gcc
OBJCOPY := riscv64-unknown-elf-objcopy
IMAGE := build/firmware.hex
CFLAGS := -march=rv32i -mabi=ilp32 -Os -ffreestanding -nostdlib -Wall -Werror
PICORV32 = $(shell python -c 'import pythondata_cpu_picorv32 as cpu; print(cpu.data_file("picorv32.v"))')
# The Icarus on PATH, or else the one that `busloom sim --simulator icarus` installs.
IVERILOG := $(shell python -c 'from busloom import app; print({t.name: t.path for t in app.doctor().tools}["icarus"] or "iverilog")')
VVP := $(IVERILOG:%iverilog=%vvp)

.PHONY: boot
boot: build/bench.vvp $(IMAGE)
	"$(VVP)" -n $< +image=$(IMAGE)

build/soc.v: soc.toml
	busloom gen $< -o build

build/bench.vvp: bench.v top.v ram.v timer.v uart.v build/soc.v
	"$(IVERILOG)" -s bench -o $@ $^ "$(PICORV32)"

build/firmware.elf: firmware/link.ld firmware/start.S firmware/main.c build/soc.v
	$(CC) $(CFLAGS) -I build -L build -T $< -o $@ firmware/start.S firmware/main.c

build/firmware.hex: build/firmware.elf
	$(OBJCOPY) -O binary $< build/firmware.bin
	(echo @0; od -A n -v -t x1 build/firmware.bin) > $@
