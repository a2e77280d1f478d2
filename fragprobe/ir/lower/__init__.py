"""How each PTX instruction becomes operations, with one module for each kind. `builder` shows one."""
