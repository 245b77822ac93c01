# Lets Cython find the declarations beside this file.
