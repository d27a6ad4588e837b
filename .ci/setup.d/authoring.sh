# The specification's reference validator, which `lint` and `export` are compared with.
pip_install 'skills-ref==0.1.1'
