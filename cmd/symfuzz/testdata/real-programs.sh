# Makers of ordinary inputs, for the second column of real-programs.tsv.
text() { seq 300 | awk '{ print $1 * 7919 % 1000, "line", $1, "of some text" }'; }
elf() { cat /usr/bin/true; }
csource() { printf 'int puts(const char *);\nstatic int fib(int n){return n<2?n:fib(n-1)+fib(n-2);}\nint main(void){if(fib(20)==6765)puts("ok");return 0;}\n'; }
object() { csource >t.c && gcc -g -O1 -c t.c && cat t.o; }
json() { printf '{"a":[1,2.5e3,null,true],"b":{"c":"\\u00e9"}}\n'; }
xml() { printf '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e "hi">]><a x="1"><b>&e;</b><![CDATA[<>]]></a>\n'; }
html() { printf '<html><title>t</title><body><h1>Head</h1><p>one &amp; <b>two<table><tr><td>a<td>b</table></body></html>\n'; }
markdown() { printf '# Head\n\n* one *two*\n* [three](x)\n\n    code\n'; }
roff() { printf '.TH T 1 2020-01-01\n.SH NAME\nt \\- a test\n.SH USE\n.B bold\nand plain text\n'; }
ppm() { ppmpat -randomseed=1 -camo 48 32; }
pgm() { ppm | ppmtopgm; }
png() { ppm | pnmtopng; }
jpeg() { ppm | cjpeg; }
gif() { ppm | pamtogif; }
tiff() { ppm | pamtotiff -output t.tif && cat t.tif; }
wav() { sox -R -n -r 16000 -c 1 -b 16 t.wav synth 0.2 sine 440 && cat t.wav; }
pdf() { printf '%%!\n/Helvetica 12 selectfont 72 72 moveto (hello) show showpage\n' | gs -q -sDEVICE=pdfwrite -o - -; }
wat() { echo '(module (func (export "f") (result i32) (i32.add (i32.const 1) (i32.const 2))))'; }
wasm() { wat >t.wat && wat2wasm t.wat && cat t.wasm; }
scheme() { echo '(define k #f) (define n 0) (display (+ 1 (call-with-current-continuation (lambda (c) (set! k c) 1)))) (define (f n) (if (< n 2) n (+ (f (- n 1)) (f (- n 2))))) (display (f 15)) (newline)'; }
lua() { echo 'local c=coroutine.wrap(function() local s=0 for i=1,1e5 do s=s+i%7 end coroutine.yield(s) end) print(c(), pcall(error,"x"))'; }
js() { echo "var s=0; for (var i=0;i<2e5;i++) s=(s+i*i)%9973; try { null.x } catch (e) { s++ } $1(JSON.stringify([s, /a+b/.test('aab')]))"; }
lisp() { echo '(defun f (n) (if (< n 2) n (+ (f (- n 1)) (f (- n 2))))) (print (catch (quote x) (throw (quote x) (f 15))))'; }
shell() { echo 'x=$(echo one two | tr a-z A-Z); for w in 1 2; do (echo "$w $x"); done'; }
cnf() { printf 'p cnf 3 3\n1 2 0\n-1 3 0\n-2 -3 0\n'; }
http() { printf 'GET /page.txt HTTP/1.0\r\nHost: a\r\n\r\n' && echo welcome >page.txt; }
